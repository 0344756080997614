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


Cell = tuple[int, int, Stored, str]
CELLS = pl.Schema({"row": pl.Int64, "column": pl.Int64, "stored": pl.UInt8, "value": pl.String})
BATCH = 100_000


@dataclass
class Notes:
    """What a reader learns about a sheet while it passes over the cells."""

    merged: list[Span] = field(default_factory=list)
    sum_rows: set[int] = field(default_factory=set)


class Format(Protocol):
    """An open workbook of one format."""

    sheets: tuple[SheetInfo, ...]
    from_1904: bool

    def cells(self, sheet: str, notes: Notes) -> Generator[pl.DataFrame]:
        """Batches of CELLS, none of them blank. `notes` is complete after the last one."""

    def has_data(self, sheet: str) -> bool: ...


def batches(cells: Iterable[Cell]) -> Iterator[pl.DataFrame]:
    stream = iter(cells)
    while batch := list(islice(stream, BATCH)):
        yield pl.DataFrame(batch, schema=CELLS, orient="row")


def damaged(detail: str) -> BadFile:
    return BadFile(f"the workbook is damaged or cut off ({detail}). Save or send it again.")


def locked() -> BadFile:
    return BadFile("the workbook is password-protected. Save a copy without the password.")


def not_a_workbook(what: str) -> BadFile:
    return BadFile(f"it is {what}, not a workbook. Remove it, or list it in source.exclude.")
