"""What each format's reader hands over: its sheets, and their cells as the file stores them."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import islice
from typing import NamedTuple, Protocol

import polars as pl

from fileloop_assets.errors import BadFile

Span = tuple[int, int, int, int]
"""Top, left, bottom and right, from 0 and inclusive."""


class SheetInfo(NamedTuple):
    """One worksheet."""

    name: str
    visible: bool


class Stored(IntEnum):
    """How to understand a cell's stored value."""

    TEXT = 0
    NUMBER = 1
    DATE = 2
    """This and the next two are numbers of days, told apart by the cell's number format."""
    TIME = 3
    DURATION = 4
    ISO = 5
    """A date, time or duration in ISO 8601."""
    BOOLEAN = 6
    FAULT = 7


class Cells(NamedTuple):
    """Cells that are stored in one way: columns `row`, `column` and `value`, which is text."""

    stored: Stored
    frame: pl.DataFrame


Cell = tuple[Stored, int, int, str]
BATCH = 100_000
_CELL = pl.Schema({"stored": pl.UInt8, "row": pl.Int64, "column": pl.Int64, "value": pl.String})


@dataclass
class Notes:
    """What a reader learns about a sheet while it passes over the cells."""

    merged: list[Span] = field(default_factory=list)
    sum_rows: set[int] = field(default_factory=set)


class Format(Protocol):
    """An open workbook of one format."""

    sheets: tuple[SheetInfo, ...]
    from_1904: bool

    def cells(self, sheet: str, notes: Notes) -> Generator[Cells]:
        """Every cell that is not blank. `notes` is complete after the last."""

    def has_data(self, sheet: str) -> bool: ...


def in_batches(cells: Iterable[Cell]) -> Iterator[Cells]:
    stream = iter(cells)
    while batch := list(islice(stream, BATCH)):
        for frame in pl.DataFrame(batch, schema=_CELL, orient="row").partition_by("stored"):
            yield Cells(Stored(frame.item(0, "stored")), frame)


def damaged(detail: str) -> BadFile:
    return BadFile(f"the workbook is damaged or cut off ({detail}). Save or send it again.")


def locked() -> BadFile:
    return BadFile("the workbook is password-protected. Save a copy without the password.")


def not_a_workbook(what: str) -> BadFile:
    return BadFile(f"it is {what}, not a workbook. Remove it, or list it in source.exclude.")
