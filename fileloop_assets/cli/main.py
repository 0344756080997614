"""The `fileloop` command. Modules import their heavy parts late, so that `--help` is quick."""

import atexit
import gc
import io
import sys
from typing import Any

import click

from fileloop_assets.cli.amend import restore, retract
from fileloop_assets.cli.check import check, schema
from fileloop_assets.cli.dev import dev
from fileloop_assets.cli.init import init
from fileloop_assets.cli.output import complain
from fileloop_assets.cli.preview import preview
from fileloop_assets.cli.run import run
from fileloop_assets.cli.show import demo, show
from fileloop_assets.cli.status import history, status
from fileloop_assets.errors import FileloopError

_INTERRUPTED = 130


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        # A command makes many records that live to its end, and searching them for cycles is waste.
        gc.set_threshold(200_000, 50, 50)
        atexit.register(gc.freeze)
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                # Under cron, the locale may have no way to write a file's name.
                stream.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except FileloopError as error:
            complain(str(error))
            ctx.exit(2)
        except KeyboardInterrupt:
            complain("Interrupted. The table is whole, and the next run carries on from here.")
            ctx.exit(_INTERRUPTED)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="fileloop")
def main() -> None:
    """Turn a folder that keeps receiving Excel and CSV files into one database table.

    Start with `fileloop init FOLDER`, then `fileloop run`. CONFIG is a settings file, by default
    the one that FILELOOP_CONFIG names or else ./fileloop.yaml.
    """


_DAILY = (init, run, dev, status, history, show)
for command in (*_DAILY, preview, check, retract, restore, demo, schema):
    main.add_command(command)
