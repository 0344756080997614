"""`fileloop dev`."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import click

from fileloop_assets.cli.options import config_argument, project_at
from fileloop_assets.cli.output import say
from fileloop_assets.errors import SettingsError

_HOST = "127.0.0.1"


@click.command()
@config_argument
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)
def dev(config: Path, port: int) -> None:
    """Start the Dagster UI and daemon, with sensors and schedules on.

    It listens on this machine only, and runs until Ctrl-C.
    """
    from fileloop_assets.loop.opened import open_loop
    from fileloop_assets.orchestration.build import build_definitions
    from fileloop_assets.orchestration.launch import open_instance
    from fileloop_assets.settings.load import CONFIG_VARIABLE

    project = project_at(config)
    build_definitions(config)
    with socket.socket() as probe:
        if probe.connect_ex((_HOST, port)) == 0:
            raise SettingsError(f"Port {port} is in use. Choose another with --port.")
    with open_loop(project, next(iter(project.pipelines))) as loop, open_instance(loop):
        pass  # made here, so that the webserver and the daemon do not race to make it
    os.environ[CONFIG_VARIABLE] = str(config.absolute())
    os.environ.setdefault("DAGSTER_EVENT_BATCH_SIZE", "1000")
    os.environ.setdefault("PYTHONWARNINGS", "ignore:Function `dev_command`")
    # Dagster starts its parts by name, and the environment need not be activated.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    os.chdir(project.folder)
    say(f"The UI will be at http://{_HOST}:{port} in a few seconds. Ctrl-C stops it.")
    command = [sys.executable, "-m", "dagster", "dev", "--module-name=fileloop_assets.definitions"]
    command += [f"--host={_HOST}", f"--port={port}", "--log-level=warning"]
    if sys.platform == "win32":
        raise SystemExit(subprocess.call(command))
    # Dagster treats SIGTERM as Ctrl-C, which a shell's background job is born ignoring.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.stdout.flush()
    os.execv(sys.executable, command)
