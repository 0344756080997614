"""The peers' virtual environment, and the conditions that every contender runs under."""

import compileall
import os
import subprocess
import sys
import sysconfig
import venv
from functools import cache
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORK = HERE / ".work"


def variables() -> dict[str, str]:
    """No telemetry, cached bytecode, and none of the caller's settings for these tools."""
    theirs = ("DAGSTER_", "FILELOOP_", "POLARS_", "PYTHONDONTWRITEBYTECODE")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
    return kept | {"DAGSTER_DISABLE_TELEMETRY": "1", "RUNTIME__DLTHUB_TELEMETRY": "false"}


@cache
def peers_python() -> Path:
    """Built on first use, and again when peers.txt changes. pip compiles what it installs."""
    folder, pins = WORK / "peers", HERE / "peers.txt"
    python, installed = folder / "bin" / "python", folder / "installed.txt"
    if not installed.exists() or installed.read_text() != pins.read_text():
        say("Installing the peers")
        venv.create(folder, clear=True, with_pip=True, symlinks=True)
        command = [str(python), "-m", "pip", "install", "-q", "--no-deps", "-r", str(pins)]
        subprocess.run(command, check=True, env=variables(), stdout=sys.stderr)
        installed.write_text(pins.read_text())
    return python


@cache
def own_python() -> Path:
    """This interpreter, with fileloop and its libraries compiled: some installers leave that."""
    say("Compiling bytecode")
    for folder in (HERE.parent / "fileloop_assets", sysconfig.get_path("purelib")):
        compileall.compile_dir(folder, quiet=2, workers=0)
    return Path(sys.executable)


def say(progress: str) -> None:
    print(progress, file=sys.stderr, flush=True)
