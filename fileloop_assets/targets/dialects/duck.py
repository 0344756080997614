"""DuckDB: a file with one writing process, loaded from Arrow."""

import os
import re
import secrets
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import duckdb

from fileloop_assets.errors import TargetError
from fileloop_assets.targets.columns import Capacity, Column, capacity_of
from fileloop_assets.targets.database import (
    MARK,
    VALUE,
    Condition,
    Cramped,
    Database,
    Place,
    numbered,
)
from fileloop_assets.targets.dialects.interrupts import interruptibly
from fileloop_assets.targets.naming import NameRules, ascii_lower

if TYPE_CHECKING:
    import polars as pl

_ROW_GROUP = 122_880
_MOST_THREADS = 4
_NARROW = 20
_HEADER_BYTES = 3 * 4096
_BUSY = re.compile(r"set lock|another process|already open|different configuration|already attach")
_NO_MEMORY = re.compile(r"Out of Memory Error|(allocate|pin) (block|data) of size")
_HOLDER = re.compile(r"(?:held|open) in\s+(.+? \(PID \d+\))", re.DOTALL)
_CAPACITIES = {
    "TIMESTAMP_S": Capacity("timestamp", decimals=0),
    "TIMESTAMP_MS": Capacity("timestamp", decimals=3),
    "TIMESTAMP_NS": Capacity("timestamp"),
}


class _Busy(TargetError):
    pass


def connect(place: Place, write: bool) -> "DuckDB | None":
    deadline = time.monotonic() + place.wait_seconds
    while True:
        db = DuckDB(place)
        try:
            return db if db.guarded(lambda: db.open(write)) else None  # noqa: B023
        except _Busy as busy:
            if time.monotonic() >= deadline:
                raise TargetError(str(busy), retryable=True) from None
        time.sleep(0.05)


class DuckDB(Database):
    product = "DuckDB"
    names = NameRules(fold=ascii_lower)
    savepoints = False
    batch_rows = 2 * _ROW_GROUP
    _megabytes: float | None = None

    def open(self, write: bool) -> bool:
        path = self.place.path
        config: dict[str, Any] = {"autoinstall_known_extensions": False}
        if self._is_stub():
            if not write:
                return False
            time.sleep(0.5)  # a process that is making it now needs far less
            if self._is_stub():
                path.unlink()
        if write:
            path.parent.mkdir(parents=True, exist_ok=True)
            # Threads with equal settings would share the file. With this they take turns.
            config["custom_user_agent"] = f"fileloop-{secrets.token_hex(4)}"
            config["threads"] = _threads()
        elif not path.exists():
            return False
        self.connection = duckdb.connect(str(path), read_only=not write, config=config)
        self.run("SET enable_progress_bar = false")
        [(self._catalog,)] = self.rows("SELECT current_database()")
        self.schema = self.place.schema or "main"
        return True

    def _is_stub(self) -> bool:
        """Whether the file was cut short while it was being made. DuckDB would never open it."""
        path = self.place.path
        if not path.is_file() or path.stat().st_size >= _HEADER_BYTES:
            return False
        start = path.read_bytes()
        return not start or start[8:12] == b"DUCK"

    def limit_memory(self, columns: int) -> None:
        """Left alone, DuckDB keeps what it writes until most of the machine's memory is full."""
        self._megabytes = _megabytes_for(columns)
        self.run(f"SET memory_limit = '{self._megabytes:.0f}MB'")

    def allow_more_memory(self) -> bool:
        if self._megabytes is None:
            return False
        self._megabytes = self._megabytes * 3 if self._megabytes < 1000 else None
        limit = self._megabytes
        self.run(f"SET memory_limit = '{limit:.0f}MB'" if limit else "RESET memory_limit")
        return True

    def rollback(self) -> None:
        with suppress(duckdb.Error):  # a commit that failed has rolled back already
            self.connection.rollback()

    def close(self) -> None:
        self.connection.close()

    def _execute(self, sql: str, values: Sequence[object], fetch: bool) -> list[Any]:
        self._statement(numbered(sql), values)
        return self.connection.fetchall() if fetch else []

    def _append(self, table: str, frame: "pl.DataFrame", columns: Sequence[Column]) -> None:
        import polars as pl
        import pyarrow as pa

        from fileloop_assets.targets.checks import by_position

        insert = f"INSERT INTO {self.table(table)} ({self.listed(columns)}) FROM fileloop_chunk"
        # Whole row groups, one for each of two threads: a stump is rewritten at the checkpoint.
        for part in by_position(frame).iter_slices(self.batch_rows):
            # As a reader, which lets go of its rows: a table would be held until the commit.
            data = part.rechunk().to_arrow(compat_level=pl.CompatLevel.newest())
            batches = pa.RecordBatchReader.from_batches(
                data.schema, iter(data.to_batches(_ROW_GROUP))
            )
            self.connection.register("fileloop_chunk", batches)
            self._statement(insert, ())

    def _statement(self, sql: str, values: Sequence[object]) -> None:
        interruptibly(lambda: self.connection.execute(sql, values), self.connection.interrupt)

    def frames(self, select: str) -> Iterator["pl.DataFrame"]:
        """A query's rows in batches, of which the first is empty. Columns are named c0, c1..."""
        import polars as pl

        self.run("SET TimeZone = 'UTC'")
        result = self.connection.sql(select)
        reader = result.to_arrow_reader(max(2048, 400_000 // len(result.columns)))
        names = [f"c{at}" for at in range(len(reader.schema))]
        yield pl.DataFrame(reader.schema.empty_table().rename_columns(names))
        for batch in reader:
            yield pl.DataFrame(batch.rename_columns(names))

    def _fault(self, error: Exception) -> TargetError | None:
        if not isinstance(error, duckdb.Error | OSError):
            return None
        words = str(error).split("\n\nLINE ")[0]
        if isinstance(error, duckdb.Error) and _BUSY.search(words):
            holder = found[1] if (found := _HOLDER.search(words)) else "another program"
            return _Busy(
                f"{self.place.path} is held open by {holder}. Nothing was lost. "
                "Close it there and run again, or raise target.wait_seconds."
            )
        if isinstance(error, duckdb.OutOfMemoryException) or _NO_MEMORY.search(words):
            return Cramped(f"{self.place.address}: DuckDB ran out of memory.", retryable=True)
        passing = duckdb.OperationalError | duckdb.FatalException | OSError
        return self.failure(
            words,
            retryable=isinstance(error, passing) and "not a valid DuckDB" not in words,
            refusal=isinstance(error, duckdb.DataError | duckdb.IntegrityError),
        )

    def table(self, name: str) -> str:
        # In full, since a schema may be called what the file is.
        return f"{self.quote(self._catalog)}.{super().table(name)}"

    def capacity(self, declared: str) -> Capacity:
        return _CAPACITIES.get(declared) or capacity_of(declared)

    def among(self, column: str, values: Collection[object]) -> Iterator[Condition]:
        if len(values) <= 20:
            yield from super().among(column, values)
        else:  # each statement is a pass over the column, so make it one
            joined = "\0".join(map(str, values))
            yield f"{column} IN (SELECT unnest(string_split({VALUE}, chr(0))))", [joined]

    def _catalog_rows(self, columns: str, source: str, table: str) -> list[Any]:
        found = self.rows(
            f"SELECT schema_name, table_name, {columns} FROM {source} "
            f"WHERE database_name = current_database() AND lower(table_name) = lower({VALUE})",
            [table],
        )
        wanted = [ascii_lower(self.schema or ""), ascii_lower(table)]
        return [row[2:] for row in found if list(map(ascii_lower, row[:2])) == wanted]

    def describe(self, table: str) -> list[Column] | None:
        if self._catalog_rows(
            "1", "(SELECT *, view_name AS table_name FROM duckdb_views())", table
        ):
            raise self.not_a_table(table)
        wanted = "column_index, column_name, data_type, is_nullable, column_default, is_generated"
        return [
            Column(name, declared, required=not nullable and default is None, generated=generated)
            for _, name, declared, nullable, default, generated in sorted(
                self._catalog_rows(wanted, "duckdb_columns()", table)
            )
        ] or None

    def indexes(self, table: str) -> list[str]:
        return []

    def create_index(self, table: str, name: str, columns: Sequence[Column]) -> None:
        """None is made: an index costs a load more than a filtered pass costs a removal."""

    def mark(self, table: str, file: Column, mark: str) -> None:
        self._comment(f"COLUMN {self.table(table)}.{self.quote(file.name)}", mark)

    def mark_of(self, table: str) -> str | None:
        comments = self._catalog_rows("comment", "duckdb_columns()", table)
        return next((one for (one,) in comments if one and re.fullmatch(rf"{MARK}\w+", one)), None)

    def create_schema(self) -> None:
        if self.place.schema:
            name = f"{self.quote(self._catalog)}.{self.quote(self.place.schema)}"
            self.run(f"CREATE SCHEMA IF NOT EXISTS {name}")

    def converted(self, value: str, old: Column, new: Column) -> str:
        # ALTER also converts the rows that this transaction has deleted, which need not fit.
        return f"{'CAST' if old.type == new.type else 'TRY_CAST'}({value} AS {new.declared})"

    def retype(self, table: str, old: Column, new: Column, *, blank: bool) -> None:
        name = self.quote(old.name)
        using = "NULL" if blank else self.converted(name, old, new)
        if not (indexes := self._catalog_rows("sql", "duckdb_indexes()", table)):
            whole = self.table(table)
            self.run(f"ALTER TABLE {whole} ALTER {name} TYPE {new.declared} USING {using}")
            return
        self._remake(table, old, new, using)
        for (sql,) in indexes:
            self.run(sql)

    def _remake(self, table: str, old: Column, new: Column, using: str) -> None:
        """An index stops all retyping, and does so until the commit even if it is dropped."""
        [(create, comment)] = self._catalog_rows("sql, comment", "duckdb_tables()", table)
        comments = self._catalog_rows("column_name, comment", "duckdb_columns()", table)
        columns = [column for column in self.describe(table) or () if not column.generated]
        [found] = [column for column in columns if column.name == old.name]
        names = "|".join(map(re.escape, (old.name, self.quote(old.name))))
        definition = rf"(?:(?<=\()|(?<=, ))(?:{names}) {re.escape(found.declared)}(?=[,) ])"
        create = re.sub(definition, lambda _: self.definitions([new]), create, count=1)
        values = (using if one is found else self.quote(one.name) for one in columns)
        whole, copy = self.table(table), "temp.fileloop_copy"
        self.run(f"CREATE TEMPORARY TABLE {copy} AS SELECT {', '.join(values)} FROM {whole}")
        self.drop(table)
        self.run(create)
        self.run(f"INSERT INTO {whole} ({self.listed(columns)}) FROM {copy}")
        self.run(f"DROP TABLE {copy}")
        self._comment(f"TABLE {whole}", comment)
        for name, text in comments:
            self._comment(f"COLUMN {whole}.{self.quote(name)}", text)

    def _comment(self, on: str, text: str | None) -> None:
        if text:  # the statement takes no parameters
            self.run(f"COMMENT ON {on} IS '" + text.replace("'", "''") + "'")

    def is_needed(self, table: str, column: Column) -> bool:
        """Views are not tracked, so any mention counts. An index holds every column in place."""
        views = self.rows("SELECT sql FROM duckdb_views() WHERE NOT internal")
        rules = self._catalog_rows(
            "constraint_type, constraint_text", "duckdb_constraints()", table
        )
        return (
            column.is_named_in(row[-1] for row in [*views, *rules])
            or any(kind not in ("CHECK", "NOT NULL") for kind, _ in rules)
            or bool(self._catalog_rows("sql", "duckdb_indexes()", table))
        )


def _threads() -> int:
    """Each thread needs memory of its own, and a load gains little from more."""
    return min(os.cpu_count() or 1, _MOST_THREADS)


def _megabytes_for(columns: int) -> float:
    """An append pins up to two blocks of 256 KiB for each column.

    DuckDB inserts on a second thread only if it sees room to spare, which pays in a narrow table.
    """
    spare = 16 * columns if columns <= _NARROW else 0
    return 80 + 20 * _threads() + 0.6 * columns + spare
