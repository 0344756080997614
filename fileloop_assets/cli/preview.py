"""`fileloop preview`: one file as it would be loaded."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fileloop_assets.errors import SettingsError

if TYPE_CHECKING:
    from fileloop_assets.loop.preview import Preview
    from fileloop_assets.settings.model import Pipeline

_TABLE_ROWS = 20
_CELL_CHARACTERS = 40


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--config",
    type=click.Path(path_type=Path),
    help="The settings to read it by. Default: ./fileloop.yaml if there is one.",
)
@click.option("--pipeline", "name", metavar="NAME", help="Whose settings, if there are several.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "csv", "json"]),
    default="table",
    help=f"A table shows the first {_TABLE_ROWS} rows; csv and json give them all.",
)
def preview(file: Path, config: Path | None, name: str | None, form: str) -> None:
    """Show FILE as it would be loaded. Nothing is written."""
    from fileloop_assets.loop.preview import preview_file
    from fileloop_assets.shaping.outcomes import Refused

    pipeline, below = _pipeline_for(file, config, name)
    found = preview_file(file, below, pipeline, _TABLE_ROWS if form == "table" else None)
    if isinstance(found, Refused):
        click.echo(found.reason, err=True)
        sys.exit(1)
    if form == "table":
        _print_table(below, found)
    else:
        # Bytes, so that a pipe gets UTF-8 in any locale.
        click.echo((_as_csv(found) if form == "csv" else _as_json(below, found)).encode(), nl=False)
    for note in found.notes:
        click.echo(note, err=True)


def _pipeline_for(file: Path, config: Path | None, name: str | None) -> tuple["Pipeline", str]:
    """The pipeline, and the file's path below its source if it lies there, else its name."""
    from fileloop_assets.settings.load import CONFIG_NAME, load_project, parse_project
    from fileloop_assets.settings.patterns import matches

    if config or name or Path(CONFIG_NAME).exists():
        project = load_project(config or Path(CONFIG_NAME))
    else:
        project = parse_project({"pipelines": {"files": {"source": {"url": "."}}}}, Path.cwd())
    pipelines = project.select([name] if name else [])
    path = file.parent.resolve() / file.name
    below = {
        one.name: path.relative_to(folder).as_posix()
        for one in pipelines
        if path.is_relative_to(folder := (one.folder / Path(one.source.url).expanduser()).resolve())
    }
    if len(pipelines) > 1:
        pipelines = [
            one
            for one in pipelines
            if (one.name in below or not below)
            and matches(below.get(one.name, file.name), one.source.include)
            and not matches(below.get(one.name, file.name), one.source.exclude)
        ]
    if len(pipelines) != 1:
        raise SettingsError(
            f"Say whose settings to use for {file.name}, with --pipeline. "
            f"The settings have: {', '.join(project.pipelines)}."
        )
    return pipelines[0], below.get(pipelines[0].name, file.name)


def _as_csv(found: "Preview") -> str:
    return found.frame.write_csv(datetime_format=None, time_format="%T%.f")


def _as_json(file: str, found: "Preview") -> str:
    facts = {
        "file": file,
        "row_count": found.shaped.rows,
        "columns": found.columns,
        "decided": found.shaped.decided,
        "notes": found.notes,
        "rows": found.frame.to_dicts(),
    }
    return json.dumps(facts, ensure_ascii=False, default=_plain) + "\n"


def _plain(value: object) -> str:
    return value.isoformat() if hasattr(value, "isoformat") else format(value, "f")


def _print_table(file: str, found: "Preview") -> None:
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from fileloop_assets.shaping.forms import is_number

    console = Console(highlight=False, markup=False, emoji=False)
    shaped, kinds = found.shaped, found.columns
    size = f"{_counted(shaped.rows, 'row')}, {_counted(len(kinds), 'column')}"
    console.print(Text.assemble((_shown(file, 200), "bold"), f": {size}"))
    console.print(
        Text("; ".join(f"{key}: {_shown(one, 200)}" for key, one in shaped.decided.items()), "dim")
    )
    table = Table(box=None, pad_edge=False)
    columns: list[list[str]] = []
    room = console.width
    for one in found.frame.get_columns():
        texts = [_shown(value) for value in one.to_list()]
        room -= 2 + max(map(cell_len, [_shown(one.name), kinds[one.name], *texts]))
        if room < -2 and columns:
            break
        heading = Text.assemble(_shown(one.name), "\n", (kinds[one.name], "not bold cyan"))
        table.add_column(heading, justify="right" if is_number(kinds[one.name]) else "left")
        columns.append(texts)
    for row in zip(*columns, strict=True):
        table.add_row(*map(Text, row))
    console.print()
    console.print(table)
    if more := shaped.rows - found.frame.height:
        console.print(
            Text(f"and {_counted(more, 'more row')}; --format csv prints them all", "dim")
        )
    if rest := [f"{_shown(name)} ({kinds[name]})" for name in list(kinds)[len(columns) :]]:
        console.print(Text(f"and {_counted(len(rest), 'more column')}: {', '.join(rest)}", "dim"))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _shown(value: object, most: int = _CELL_CHARACTERS) -> str:
    text = "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    text = "".join(one if one.isprintable() else " " for one in text[: most + 1])
    return text if len(text) <= most else text[: most - 1] + "…"
