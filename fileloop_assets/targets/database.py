"""One open connection, and the SQL that most databases agree on. Dialects override the rest."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from fileloop_assets.errors import TargetError
from fileloop_assets.records import ColumnType, VersionId
from fileloop_assets.settings.secrets import scrub
from fileloop_assets.targets.columns import (
    DOCUMENT,
    FILE_NAME,
    Capacity,
    Column,
    capacity_of,
    stored_as,
)
from fileloop_assets.targets.naming import NameRules

if TYPE_CHECKING:
    import polars as pl

T = TypeVar("T")
Condition = tuple[str, Sequence[object]]

VALUE = "\0"
"""Stands for a parameter in a statement. Unlike ?, % and :, it cannot be part of a name."""
MARK = "fileloop_file_"
CONNECT_SECONDS = 10


class Refusal(TargetError):
    """The database will not take certain values. Others may still go in."""

    def __init__(self, message: str, words: str = "") -> None:
        super().__init__(message)
        self.words = words


class Cramped(TargetError):
    """An embedded database needs more memory than it was allowed."""


@dataclass(frozen=True)
class Place:
    """Where a table is, and how long to wait for it."""

    url: str = field(repr=False)
    path: Path
    """The database's file, if it is one."""
    schema: str | None
    table: str
    address: str
    wait_seconds: float


class Database(ABC):
    """Tables are passed by their bare names; `table` qualifies and quotes one for a statement."""

    product = "The database"
    names = NameRules()
    types: Mapping[str, str] = {}
    atomic_ddl: ClassVar[bool] = True
    savepoints: ClassVar[bool] = True
    most_columns: int | None = None
    most_parameters = 900
    batch_rows = 1
    """Bulk loads go best in multiples of this."""
    longest_key: int | None = None
    holds_nul = True
    holds_nan = True
    holds_infinity = True
    holds_any_year = True

    def __init__(self, place: Place) -> None:
        self.place = place
        self.schema = place.schema

    @abstractmethod
    def close(self) -> None:
        """Let go of everything. Work that was not committed is undone."""

    @abstractmethod
    def _execute(self, sql: str, values: Sequence[object], fetch: bool) -> list[Any]: ...

    @abstractmethod
    def _append(self, table: str, frame: "pl.DataFrame", columns: Sequence[Column]) -> None: ...

    @abstractmethod
    def _fault(self, error: Exception) -> TargetError | None:
        """What a driver's exception means, or None if it is not the driver's."""

    @abstractmethod
    def describe(self, table: str) -> list[Column] | None:
        """A table's columns in order, or None if there is no such table."""

    @abstractmethod
    def indexes(self, table: str) -> list[str]: ...

    @abstractmethod
    def retype(self, table: str, old: Column, new: Column, *, blank: bool) -> None:
        """Change a column's type in place; with `blank`, its values become null."""

    @abstractmethod
    def is_needed(self, table: str, column: Column) -> bool:
        """Whether a view, an index or a constraint may rest on the column."""

    def guarded(self, action: Callable[[], T]) -> T:
        try:
            return action()
        except Exception as error:
            if (fault := self._fault(error)) is None:
                raise
        # Raised outside the handler, so that not even its context holds the driver's text.
        raise fault from None

    def failure(self, words: str, *, retryable: bool = False, refusal: bool = False) -> TargetError:
        words = " ".join(scrub(words, self.place.url).split())[:600]
        message = f"{self.place.address}: {words}"
        return Refusal(message, words) if refusal else TargetError(message, retryable=retryable)

    def not_a_table(self, name: str) -> TargetError:
        return self.failure(f'"{name}" is a view, not a table. Choose another target.table.')

    def run(self, sql: str, values: Sequence[object] = ()) -> None:
        self.guarded(lambda: self._execute(sql, values, False))

    def rows(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        return self.guarded(lambda: self._execute(sql, values, True))

    def append(self, table: str, frame: "pl.DataFrame", columns: Sequence[Column]) -> None:
        """Bulk load a frame whose columns stand in the order of `columns`."""
        if frame.height:
            self.guarded(lambda: self._append(table, frame, columns))

    def lock(self, table: str) -> None:  # noqa: B027 (a file that is open for writing is locked)
        """Keep other writers of the table waiting, at least until this transaction ends."""

    def limit_memory(self, columns: int) -> None:  # noqa: B027 (most keep to their own limits)
        """Make do with what a table of that width needs."""

    def allow_more_memory(self) -> bool:
        """Raise that limit. False if there is none left to raise."""
        return False

    def begin(self) -> None:
        self.run("BEGIN")

    def commit(self) -> None:
        self.run("COMMIT")

    def rollback(self) -> None:
        self.run("ROLLBACK")

    def attempt(self, action: Callable[[], object]) -> Refusal | None:
        """Do something that may be refused. Without savepoints a refusal ends the transaction."""
        if self.savepoints:
            self.run("SAVEPOINT attempt")
        refusal = None
        try:
            action()
        except Refusal as error:
            refusal = error
        if self.savepoints:
            if refusal:
                self.run("ROLLBACK TO SAVEPOINT attempt")
            self.run("RELEASE SAVEPOINT attempt")
        return refusal

    def quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def listed(self, columns: Sequence[Column], prefix: str = "") -> str:
        return ", ".join(prefix + self.quote(column.name) for column in columns)

    def table(self, name: str) -> str:
        return f"{self.quote(self.schema)}.{self.quote(name)}" if self.schema else self.quote(name)

    def identity(self, table: str) -> str:
        """Equal for all spellings that reach the same table."""
        return self.names.fold(table)

    def column(self, name: str, kind: ColumnType) -> Column:
        """The column that fileloop makes for a type."""
        plain = "text" if kind in (FILE_NAME, DOCUMENT) else stored_as(kind)
        return Column(name, self.types.get(kind) or self.types.get(plain) or plain, kind)

    def capacity(self, declared: str) -> Capacity:
        return capacity_of(declared)

    def first(self, count: int, what: str, source: str) -> list[Any]:
        """The first rows of SELECT what FROM source."""
        return self.rows(f"SELECT {what} FROM {source} LIMIT {count:d}")

    def any_row(self, table: str, condition: str = "1 = 1") -> bool:
        return bool(self.first(1, "1", f"{self.table(table)} WHERE {condition}"))

    def among(self, column: str, values: Collection[object]) -> Iterator[Condition]:
        """Conditions that between them match a column to any of the values."""
        ordered = list(values)
        for at in range(0, len(ordered), self.most_parameters):
            some = ordered[at : at + self.most_parameters]
            yield f"{column} IN ({', '.join(VALUE * len(some))})", some

    def of_versions(
        self, file: str, version: str | None, versions: Collection[VersionId]
    ) -> Iterator[Condition]:
        """Conditions that between them match the rows of those versions, each row once."""
        numbers: dict[str, set[int]] = defaultdict(set)
        for one in versions:
            numbers[one.file].add(one.version)
        if version is None:
            yield from self.among(file, numbers)
            return
        alike: dict[frozenset[int], list[str]] = defaultdict(list)
        for name, some in numbers.items():
            alike[frozenset(some)].append(name)
        for shared, files in alike.items():
            ordered = sorted(shared)
            for at in range(0, len(ordered), 1000):
                listed = ", ".join(f"{number:d}" for number in ordered[at : at + 1000])
                # A row from a time when the history was lost has no number.
                which = f"{version} IN ({listed})" + ("" if at else f" OR {version} IS NULL")
                for condition, values in self.among(file, files):
                    yield f"{condition} AND ({which})", values

    def converted(self, value: str, old: Column, new: Column) -> str:
        """An expression for a value of one column as a value of another."""
        return f"CAST({value} AS {new.declared})"

    def create_schema(self) -> None:  # noqa: B027 (not every database has schemas)
        """Make the table's schema if it is missing."""

    def definitions(self, columns: Sequence[Column]) -> str:
        return ", ".join(f"{self.quote(column.name)} {column.declared}" for column in columns)

    def create(self, table: str, columns: Sequence[Column]) -> None:
        self.run(f"CREATE TABLE {self.table(table)} ({self.definitions(columns)})")

    def drop(self, table: str) -> None:
        self.run(f"DROP TABLE {self.table(table)}")

    def add_columns(self, table: str, columns: Sequence[Column]) -> None:
        for column in columns:
            self.run(f"ALTER TABLE {self.table(table)} ADD {self.definitions([column])}")

    def drop_column(self, table: str, column: Column) -> None:
        self.run(f"ALTER TABLE {self.table(table)} DROP COLUMN {self.quote(column.name)}")

    def create_index(self, table: str, name: str, columns: Sequence[Column]) -> None:
        self.run(f"CREATE INDEX {self.quote(name)} ON {self.table(table)} ({self.listed(columns)})")

    def drop_index(self, table: str, name: str) -> None:
        self.run(f"DROP INDEX {self.table(name)}")

    def mark(self, table: str, file: Column, mark: str) -> None:
        """Index `_file`. The index's name tells this table from a later one of the same name."""
        self.create_index(table, mark, [file])

    def mark_of(self, table: str) -> str | None:
        return min((name for name in self.indexes(table) if name.startswith(MARK)), default=None)

    def scratch(self, name: str, columns: Sequence[Column]) -> str:
        """Make an empty table that ends with the connection, and return it for statements."""
        self.run(f"DROP TABLE IF EXISTS temp.{name}")
        self.run(f"CREATE TEMPORARY TABLE {name} ({self.definitions(columns)})")
        return f"temp.{name}"

    def filled(self, table: str) -> None:  # noqa: B027 (most planners need no telling)
        """Tell the planner that a table, named as in a statement, has been filled."""

    def joined(self, few: str, table: str, columns: Sequence[Column]) -> str:
        """A FROM clause in which the few rows `f` find their matches `t` in a large table."""
        return f"{few} f JOIN {self.table(table)} t ON {self.equal('f', 't', columns)}"

    def equal(self, left: str, right: str, columns: Sequence[Column]) -> str:
        names = [self.quote(column.name) for column in columns]
        return " AND ".join(f"{left}.{name} = {right}.{name}" for name in names)

    def delete_matching(self, table: str, scratch: str, columns: Sequence[Column]) -> None:
        match = self.equal("f", self.table(table), columns)
        self.run(
            f"DELETE FROM {self.table(table)} "
            f"WHERE EXISTS (SELECT 1 FROM {scratch} f WHERE {match})"
        )


def numbered(sql: str) -> str:
    """A statement with $1, $2 and so on for its parameters."""
    first, *rest = sql.split(VALUE)
    return first + "".join(f"${at}{part}" for at, part in enumerate(rest, 1))


def percent_style(sql: str) -> str:
    return sql.replace("%", "%%").replace(VALUE, "%s")
