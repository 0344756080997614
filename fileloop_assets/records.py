"""The small records that cross from one package to another."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple, TypeAlias

ColumnType: TypeAlias = str
"""boolean, bigint, double, decimal(P,S), date, time, timestamp, timestamptz, text or BLANK."""

BLANK = "blank"
"""A column that has held only blanks and words such as NA. It is stored as text until typed."""

Columns: TypeAlias = Mapping[str, ColumnType]
"""A table's columns in order, without those that fileloop adds, `_sheet` aside."""


def decimal_size(kind: ColumnType | None) -> tuple[int, int] | None:
    """The digits and the scale of a decimal type."""
    if not kind or not kind.startswith("decimal("):
        return None
    digits, scale = kind.removeprefix("decimal(").removesuffix(")").split(",")
    return int(digits), int(scale)


class VersionId(NamedTuple):
    """One version of one file. Versions of a name count from 1."""

    file: str
    version: int


class HistoryRow(NamedTuple):
    """A row of `<table>_files`. Times are aware and in UTC.

    Version 0 stands for a file whose bytes were never fetched. A version has rows in the table
    exactly when its state is "loaded".
    """

    file: str
    version: int
    state: str
    rows: int | None
    reason: str | None
    size: int
    modified: datetime
    hash: str | None
    seen_at: datetime
    loaded_at: datetime | None
    in_source: bool
    details: str
    """JSON that lets a lost ledger be rebuilt. Targets store it and never look inside."""
