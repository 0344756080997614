"""Printing. Users' text is never taken for markup or for terminal control codes."""

import csv
import json
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time
from decimal import Decimal

import click

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_COLOURS = {"loaded": "green", "failed": "red", "waiting": "yellow"}


def say(text: str, colour: str | None = None) -> None:
    click.secho(_harmless(text), fg=colour)


def complain(text: str) -> None:
    click.secho(_harmless(text), fg="red", err=True)


def warn(text: str) -> None:
    click.secho(_harmless(text), fg="yellow", err=True)


def count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def print_table(names: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Aligned columns, one line a row and nothing cut, so that grep and less work on it."""
    from rich.cells import cell_len

    cells = [[_cell(value) for value in row] for row in [names, *rows]]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    numeric = [any(map(_is_number, column)) for column in zip(names, *rows, strict=True)]
    for at, row in enumerate(cells):
        line = []
        for text, width, right, name in zip(row, widths, numeric, names, strict=True):
            gap = " " * (width - cell_len(text))
            if at == 0 or (name == "state" and text in _COLOURS):
                text = click.style(text, bold=at == 0, fg=_COLOURS.get(text))
            line.append(gap + text if right else text + gap)
        click.echo("  ".join(line).rstrip())


def print_json(names: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    lines = [json.dumps(dict(zip(names, row, strict=True)), default=_plain) for row in rows]
    click.echo("[\n" + ",\n".join(lines) + "\n]" if lines else "[]")


def print_csv(names: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""

    def cell(value: object) -> object:
        if isinstance(value, str) and value.startswith(_FORMULA_STARTS):
            return f"'{value}"
        return _plain(value) if isinstance(value, bool | datetime) else value

    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerows(map(cell, row) for row in [names, *rows])


@contextmanager
def progress_bar(pipeline: str) -> Iterator[Callable[[str, int, int], None]]:
    """A bar on the terminal, and nothing in a pipe or a log."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    # Dagster may redirect the standard streams during a run, so the bar has a copy of its own.
    with os.fdopen(os.dup(sys.stderr.fileno()), "w", encoding=sys.stderr.encoding) as terminal:
        columns = [
            SpinnerColumn(),
            TextColumn("{task.description}"),
            BarColumn(),
            TimeElapsedColumn(),
        ]
        bar = Progress(*columns, console=Console(file=terminal), transient=True)
        task = bar.add_task(f"{pipeline}: Starting", total=None)

        def advance(step: str, done: int, total: int) -> None:
            how_far = f"{done:,} of {total:,}" if done else count(total, "file")
            bar.update(
                task, description=f"{pipeline}: {step} ({how_far})", total=total + 1, completed=done
            )

        with bar:
            yield advance


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def _cell(value: object) -> str:
    if isinstance(value, datetime) and value.tzinfo:
        return f"{value.astimezone():%F %T%z}"
    return "" if value is None else _harmless(str(value)).replace("\n", r"\n").replace("\t", r"\t")


def _plain(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return value.isoformat() if isinstance(value, date | time) else str(value)


def _harmless(text: str) -> str:
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)
