"""What every target offers, and the records that go in and out of one."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol

from fileloop_assets.records import Columns, HistoryRow, VersionId

if TYPE_CHECKING:
    import polars as pl


class Owner(NamedTuple):
    """Who wrote a table last."""

    pipeline: str
    ledger: str
    source: str


@dataclass(frozen=True)
class TargetState:
    """What a target says of itself, found without scanning the table."""

    token: str | None = None
    """The token of the last commit. None if there was none, or if `<table>_files` is gone."""
    owner: Owner | None = None
    columns: Columns = field(default_factory=dict)
    """The table's real types. If the table was dropped, those it last had."""
    fixed: frozenset[str] = frozenset()
    """Columns that the user made. They are never retyped or dropped."""
    has_table: bool = False
    has_rows: bool = False
    outdated: bool = False
    """An empty commit has work to do: a merged file to write, or a new `target.key` to apply."""


@dataclass(frozen=True)
class Change:
    """One transaction. Readers see all of it or none of it."""

    after: str | None
    """The token that the target must still have."""
    token: str
    owner: Owner
    columns: Columns
    """The columns afterwards. Missing ones are added and others retyped, after the removals.

    Leaving BLANK for a type other than text sets the column to null. Any other retype must keep
    every remaining value, or the commit raises TargetError. With no columns, no table is made.
    """
    history: Sequence[HistoryRow] = ()
    """Rows of `<table>_files` to insert or replace. A real version replaces version 0."""
    remove: Collection[VersionId] = ()
    """Versions whose rows go. Every version in `frames` is named here too."""
    frames: Callable[[], Iterable["pl.DataFrame"]] = tuple
    """The rows to add, in chunks: `_file`, `_version` and some of `columns`, already typed.

    A chunk may hold many files and a file may span many chunks. It may be called again.
    """
    forget: Collection[str] = ()
    """Files whose version-0 row goes, because they left before they were ever fetched."""
    unused: Collection[str] = ()
    """Columns to drop if they are all null afterwards and nothing in the database needs them."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """For `as_written`: how new columns were spelled in the files. The first spelling stays."""
    clear: bool = False
    """Also remove the rows that no loaded version accounts for (`existing_rows: replace`)."""


class Target(Protocol):
    """A table and its history. No connection or file lock outlives a call.

    Every method raises TargetError, retryable where waiting can help.
    """

    def address(self) -> str:
        """Where the rows are, in a few words for a person, with no secret in them."""

    def state(self) -> TargetState:
        """Creates and writes nothing."""

    def history(self) -> list[HistoryRow]: ...

    def commit(self, change: Change) -> Mapping[VersionId, str]:
        """Apply the change and return nothing, or apply none of it and return the reasons.

        Reasons are for the versions whose rows the database, or `target.key`, rejects.
        """

    def widens_exactly(self, column: str) -> bool:
        """Whether every value of a bigint column survives as a double."""

    def count_rows(self, files: Collection[str] | None = None) -> dict[str | None, int]:
        """Rows by `_file`, for those files or for all; under `target.key`, outranked rows too."""

    def head(self, rows: int) -> tuple[list[str], list[tuple[object, ...]], int]:
        """The column names, the first rows and the number of rows, as a reader would find them."""
