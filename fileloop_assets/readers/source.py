"""What a text file and a sheet have in common, so that a table is found in both in one way."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, Protocol

import polars as pl

SURPLUS = "surplus"
FIELDS = "fields"


class Row(NamedTuple):
    number: int
    """From 1, as a spreadsheet shows it."""
    cells: list[str]
    """As written; a blank is empty."""


class Source(Protocol):
    sheet: str | None
    separator: str | None
    is_small: bool
    """Whether all of it is in memory already."""
    faults: Mapping[tuple[int, int], str]
    """Cells that hold an error, by row and column from 0."""
    sum_rows: frozenset[int]
    """Rows, from 0, with a formula that adds up cells above."""
    last_line: str | None
    """The last line that is not blank, once `blocks` has reached it."""
    ends_line: bool
    """Whether the text ends with a line end, once `blocks` has reached it."""
    is_tidy: bool
    """True if no cell given so far can need trimming or composing."""

    def head(self, rows: int) -> list[Row]:
        """The first rows, blank ones too."""

    def has_once(self, words: Iterable[str]) -> bool:
        """True only if it is cheap to see that some word occurs just once, in any letter case."""

    def blocks(self, first: int, last: int | None, columns: range) -> Iterator[pl.DataFrame]:
        """Those rows, in one frame or more: ROW, then those columns, named by position from 0.

        Only where it has something to say, a frame also has SURPLUS, a value that lies to the
        right, and FIELDS, the number of fields in a row that ends early.
        """


def above(frame: pl.DataFrame, number: int) -> pl.DataFrame:
    """The rows before that one. A frame's rows are numbered without gaps."""
    return frame.head(max(0, number - frame.item(0, 0))) if frame.height else frame


def letters(column: int) -> str:
    """The spreadsheet's name for a column counted from 0."""
    return (letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def position(address: str) -> tuple[int | None, int]:
    """The row from 1, if there is one, and the column from 0, of an address such as B4 or F."""
    column = 0
    for letter in re.sub(r"\d", "", address).upper():
        column = column * 26 + ord(letter) - ord("A") + 1
    digits = re.sub(r"\D", "", address)
    return int(digits) if digits else None, column - 1
