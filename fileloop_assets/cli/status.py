"""`fileloop status` and `fileloop history`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fileloop_assets.cli import output
from fileloop_assets.cli.options import config_argument, pipelines_option, project_at
from fileloop_assets.errors import FileloopError
from fileloop_assets.settings.patterns import matches

if TYPE_CHECKING:
    from fileloop_assets.loop.opened import Loop
    from fileloop_assets.loop.status import FileRow

_STATES = ("loaded", "failed", "waiting", "skipped", "retracted")


def _filters(*states: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    options = [
        config_argument,
        pipelines_option,
        click.option(
            "--state",
            "-s",
            "states",
            multiple=True,
            type=click.Choice(states),
            help="Only this state.",
        ),
        click.option(
            "--file", "-f", "files", multiple=True, metavar="GLOB", help="Only these files."
        ),
        click.option(
            "--format", "form", type=click.Choice(["table", "csv", "json"]), default="table"
        ),
        click.option("--json", "as_json", is_flag=True, help="Short for --format json."),
        click.option("--csv", "as_csv", is_flag=True, help="Short for --format csv."),
    ]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


@click.command()
@_filters(*_STATES)
def status(config: Path, pipelines: tuple[str, ...], **filters: Any) -> None:
    """Say of each file whether it is loaded, and if not, why.

    With --file, it also answers for files that the patterns leave out.
    """
    from fileloop_assets.loop.checks import not_sent_line
    from fileloop_assets.loop.expect import not_sent
    from fileloop_assets.loop.status import catch_up, left_out_rows, status_rows

    rows: list[FileRow] = []
    unsent: list[str] = []

    def ask(loop: "Loop") -> Sequence[str]:
        listing, warnings = catch_up(loop)
        rows.extend(status_rows(loop))
        if listing and filters["files"]:
            rows.extend(left_out_rows(loop, listing))
        unsent.extend(f"{loop.pipeline.name}: {not_sent_line(one)}" for one in not_sent(loop))
        return warnings

    code = _ask_each(config, pipelines, ask)
    is_table = _print(rows, ["pipeline", "file", "state", "rows", "reason"], **filters)
    for line in unsent:
        (output.say if is_table else output.warn)(line)
    raise SystemExit(code)


@click.command()
@_filters(*_STATES, "replaced", "moved")
def history(config: Path, pipelines: tuple[str, ...], **filters: Any) -> None:
    """List every version of every file seen, and what became of it."""
    from fileloop_assets.loop.history import reconcile
    from fileloop_assets.loop.status import version_rows

    rows: list[FileRow] = []

    def ask(loop: "Loop") -> Sequence[str]:
        warnings = []
        try:
            reconcile(loop)
        except FileloopError as error:
            warnings.append(f"Going by the ledger alone. {error}")
        rows.extend(version_rows(loop))
        return warnings

    code = _ask_each(config, pipelines, ask)
    shown = ["pipeline", "file", "version", "state", "rows", "size", "modified", "reason"]
    _print(rows, shown, **filters)
    raise SystemExit(code)


def _ask_each(config: Path, names: Sequence[str], ask: Callable[["Loop"], Sequence[str]]) -> int:
    """`ask` returns warnings. A pipeline that cannot be opened makes the exit code 2."""
    from fileloop_assets.loop.opened import open_loop

    project, code = project_at(config), 0
    for pipeline in project.select(names):
        try:
            with open_loop(project, pipeline.name, dry=True, wait=False) as loop:
                warnings = ask(loop)
        except FileloopError as error:
            warnings, code = [str(error)], 2
        for warning in warnings:
            output.warn(f"{pipeline.name}: {warning}")
    return code


def _print(
    rows: list["FileRow"],
    shown: list[str],
    *,
    states: tuple[str, ...],
    files: tuple[str, ...],
    form: str,
    as_json: bool,
    as_csv: bool,
) -> bool:
    """Returns whether it printed for a person."""
    from fileloop_assets.loop.status import FileRow

    rows = [
        row
        for row in rows
        if (not states or row.state in states) and (not files or matches(row.file, files))
    ]
    if as_json or form == "json":
        output.print_json(FileRow._fields, rows)
    elif as_csv or form == "csv":
        output.print_csv(FileRow._fields, rows)
    else:
        if rows:
            output.print_table(shown, [[getattr(row, name) for name in shown] for row in rows])
        elif files:
            output.say("No such file. Sub-folders are looked into only with source.recursive.")
        else:
            output.say(f"No {' or '.join(states)} files." if states else "No files.")
        return True
    return False
