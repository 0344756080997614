"""What calamine does not report about a workbook, and the refusals that every format shares."""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from fileloop_assets.errors import BadFile

Place = tuple[int, int]
Span = tuple[int, int, int, int]
"""Top, left, bottom and right, from 0 and inclusive."""


class SheetInfo(NamedTuple):
    """One worksheet."""

    name: str
    visible: bool


@dataclass
class Notes:
    """What a scan of a sheet finds before its values are read."""

    faults: dict[Place, str] = field(default_factory=dict)
    sum_rows: set[int] = field(default_factory=set)
    merged: list[Span] | None = None
    """None where calamine is to be asked."""
    booleans: set[Place] = field(default_factory=set)
    """Cells stored as 1 or 0 and shown as TRUE or FALSE."""
    headed: bool = False
    """Whether the sheet looks like one table under a row of text that starts at A1."""
    negatives: bool = True
    """Whether a date or a time may be stored as a number below zero."""


class Scan(Protocol):
    """A workbook of one format."""

    from_1904: bool

    def notes(self, sheet: str) -> Notes: ...


def damaged(detail: str) -> BadFile:
    return BadFile(f"the workbook is damaged or cut off ({detail}). Save or send it again.")


def locked() -> BadFile:
    return BadFile("the workbook is password-protected. Save a copy without the password.")


def not_a_workbook(what: str) -> BadFile:
    return BadFile(f"it is {what}, not a workbook. Remove it, or list it in source.exclude.")
