"""DuckDB: a file with one writing process, loaded from Arrow."""

import re
import secrets
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import dropwhile
from typing import TYPE_CHECKING, Any

import duckdb

from fileloop_assets.errors import TargetError
from fileloop_assets.targets.columns import Capacity, Column, capacity_of
from fileloop_assets.targets.database import MARK, VALUE, Condition, Database, Place, numbered
from fileloop_assets.targets.naming import NameRules, ascii_lower

if TYPE_CHECKING:
    import polars as pl

_HEADER_BYTES = 3 * 4096
_BUSY = re.compile(r"set lock|another process|already open|different configuration|already attach")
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

    def close(self) -> None:
        self.connection.close()

    def _execute(self, sql: str, values: Sequence[object], fetch: bool) -> list[Any]:
        self.connection.execute(numbered(sql), values)
        return self.connection.fetchall() if fetch else []

    def _append(self, table: str, frame: "pl.DataFrame", columns: Sequence[Column]) -> None:
        from fileloop_assets.targets.checks import by_position

        self.connection.register("fileloop_chunk", by_position(frame).to_arrow())
        self.connection.execute(
            f"INSERT INTO {self.table(table)} ({self.listed(columns)}) FROM fileloop_chunk"
        )

    def frames(self, select: str) -> Iterator["pl.DataFrame"]:
        """A query's rows in batches, of which the first is empty. Columns are named c0, c1..."""
        import polars as pl

        self.run("SET TimeZone = 'UTC'")
        result = self.connection.execute(select)
        reader = result.to_arrow_reader(max(2048, 1_000_000 // len(result.description)))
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
        return f"TRY_CAST({value} AS {new.declared})"

    def retype(self, table: str, old: Column, new: Column, *, blank: bool) -> None:
        name = self.quote(old.name)
        using = "NULL" if blank else self.converted(name, old, new)
        indexed = old.is_named_in(self._index_texts(table))
        with self._indexes_aside(table):
            if indexed:
                self._remake(table, old, new, using)
            else:
                self.run(
                    f"ALTER TABLE {self.table(table)} ALTER {name} TYPE {new.declared} "
                    f"USING {using}"
                )

    def _remake(self, table: str, old: Column, new: Column, using: str) -> None:
        """Until the commit, even a dropped index stops its column from being retyped."""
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

    def drop_column(self, table: str, column: Column) -> None:
        with self._indexes_aside(table):
            super().drop_column(table, column)

    def is_needed(self, table: str, column: Column) -> bool:
        """Views are not tracked, so any mention counts; an index holds all columns up to its own."""
        views = self.rows("SELECT sql FROM duckdb_views() WHERE NOT internal")
        indexes = self._index_texts(table)
        later = dropwhile(lambda one: one.name != column.name, self.describe(table) or ())
        return column.is_named_in(sql for (sql,) in views) or any(
            one.is_named_in(indexes) for one in later
        )

    def _index_texts(self, table: str) -> list[str]:
        texts = self._catalog_rows("expressions", "duckdb_indexes()", table)
        texts += self._catalog_rows("constraint_text", "duckdb_constraints()", table)
        return [str(text) for (text,) in texts]

    @contextmanager
    def _indexes_aside(self, table: str) -> Iterator[None]:
        """DuckDB alters no column of a table that has an index."""
        indexes = self._catalog_rows("index_name, sql", "duckdb_indexes()", table)
        for name, _ in indexes:
            self.drop_index(table, name)
        yield
        for _, sql in indexes:
            self.run(sql)
