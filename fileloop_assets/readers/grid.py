"""A workbook's sheet as text, before anything is known about its header."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum

import polars as pl


class CellKind(IntEnum):
    """What the workbook stored in a cell."""

    TEXT = 0
    NUMBER = 1
    DATE = 2
    OTHER = 3


@dataclass(frozen=True)
class Grid:
    """Positions are (row, column) from 0, and (0, 0) is A1 even if the first rows are empty."""

    sheet: str
    cells: pl.DataFrame
    """String columns named A, B, C... Blank is null, text is as stored, and the rest loses nothing:

    numbers are the shortest decimal that gives the same double, with no exponent and no `.0`;
    then `true`, `2024-05-06`, `2024-05-06 08:30:00` (a fraction only if any) and `08:30:00`.
    """
    kinds: pl.DataFrame
    """A CellKind (UInt8) for each cell, under the same column names. Any value where blank."""
    merged: tuple[tuple[int, int, int, int], ...] = ()
    """Top, left, bottom and right of each merged range, inclusive. The values are not spread."""
    faults: Mapping[tuple[int, int], str] = field(default_factory=dict)
    """Null cells that are not blank, with what they hold: `#DIV/0!`, or NO_RESULT."""
    sum_rows: frozenset[int] = frozenset()
    """Rows with a SUM or SUBTOTAL formula over cells above it."""
    from_1904: bool = False
    """Whether date serials count from 1904."""


NO_RESULT = "a formula with no stored result"
