"""`fileloop retract` and `fileloop restore`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fileloop_assets.cli.options import config_option, pipelines_option, project_at
from fileloop_assets.cli.output import count, say
from fileloop_assets.errors import FileloopError, SettingsError

if TYPE_CHECKING:
    from fileloop_assets.loop.opened import Loop
    from fileloop_assets.settings.project import Project


@click.command()
@click.argument("file")
@config_option
@pipelines_option
def retract(file: str, config: Path, pipelines: tuple[str, ...]) -> None:
    """Take a file's rows out of the table, or dismiss a failed file.

    FILE is its path below the source, as `fileloop status` shows it. It stays out until it
    changes, is restored, or its partition is materialized again. If a correction failed, only
    that is dismissed, and the earlier rows stay.
    """
    from fileloop_assets.loop import amend

    _amend(project_at(config), pipelines, file, amend.retract, ("retracted", "loaded"))


@click.command()
@click.argument("file")
@click.option("--version", "-v", required=True, help="A number or hash from `fileloop history`.")
@config_option
@pipelines_option
def restore(file: str, version: str, config: Path, pipelines: tuple[str, ...]) -> None:
    """Put an earlier version's rows back.

    They stay until the file changes again. The file in the source is not touched.
    """
    from fileloop_assets.loop import amend

    def ask(loop: "Loop", name: str) -> str:
        return amend.restore(loop, name, version)

    _amend(project_at(config), pipelines, file, ask, ("loaded",))


def _amend(
    project: "Project",
    pipelines: tuple[str, ...],
    typed: str,
    ask: Callable[["Loop", str], str],
    hoped: tuple[str, ...],
) -> None:
    from fileloop_assets.cli.runner import Runner
    from fileloop_assets.loop.opened import open_loop
    from fileloop_assets.loop.sync import Request
    from fileloop_assets.loop.verdict import verdict

    name, file = _find(project, pipelines, typed)
    with Runner(project) as runner, open_loop(project, name) as loop:
        file = ask(loop, file)
        # Under `latest`, the file that takes over may never have been fetched.
        request = Request(fetch=loop.pipeline.source.select == "latest")
        if error := runner.load(loop, request).error:
            raise error
        state, rows, reason = verdict(loop.book.files[file])
    say(
        f"{name}: {file} is {state}, with {count(rows, 'row')} in the table. {reason or ''}".strip()
    )
    raise SystemExit(0 if state in hoped else 1)


def _find(project: "Project", pipelines: tuple[str, ...], typed: str) -> tuple[str, str]:
    """The pipeline that knows the file, and the file's name there. A local path will do too."""
    from fileloop_assets.loop.history import reconcile
    from fileloop_assets.loop.opened import open_loop

    found, faults = [], []
    for pipeline in project.select(pipelines):
        try:
            with open_loop(project, pipeline.name, dry=True) as loop:
                if not loop.book.files:
                    reconcile(loop)
                spellings = [typed.replace("\\", "/"), typed]
                if "://" not in loop.source.address():
                    spellings.append(loop.source.below_root(str(Path(typed).absolute())) or "")
                found += [(pipeline.name, one) for one in spellings if one in loop.book.files][:1]
        except FileloopError as error:
            faults.append(error)
    if len(found) > 1:
        names = " and ".join(name for name, _ in found)
        raise SettingsError(f'Pipelines {names} each have a "{typed}". Choose with --pipeline.')
    if not found:
        unknown = SettingsError(
            f'No run has seen a file "{typed}". To keep it out, use source.exclude.'
        )
        raise faults[0] if faults else unknown
    return found[0]
