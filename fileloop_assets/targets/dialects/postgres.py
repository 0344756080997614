"""PostgreSQL. Reads go through psycopg2, which is quick to import; a commit runs on ADBC."""

import hashlib
import json
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from fileloop_assets.errors import TargetError
from fileloop_assets.targets.columns import FILE_NAME, Capacity, Column, capacity_of
from fileloop_assets.targets.database import (
    CONNECT_SECONDS,
    VALUE,
    Condition,
    Database,
    Place,
    numbered,
    percent_style,
)
from fileloop_assets.targets.dialects.interrupts import interruptibly
from fileloop_assets.targets.dialects.postgres_views import views_aside
from fileloop_assets.targets.dialects.urls import parsed
from fileloop_assets.targets.naming import NameRules

if TYPE_CHECKING:
    import polars as pl

# SQLSTATE classes and codes. P0 is what a trigger raises; 54 is a row or an index entry too big.
_REFUSALS = ("22", "23", "44", "54", "P0", "428C9")
_PASSING = ("08", "25006", "40", "53", "55P03", "57", "58")
_WRONG_LOGIN = re.compile(r"authentication failed|does not exist|no password|pg_hba|invalid ")
_STAGE = "fileloop_stage"
_BYTES_AT_ONCE = 100_000
"""What a socket's buffer takes, so that the server stores one batch while the next is encoded."""


def connect(place: Place, write: bool) -> "Postgres":
    db = _Writer(place) if write else _Reader(place)
    db.guarded(db.open)
    try:
        db.start_session()
    except BaseException:
        db.close()
        raise
    return db


class Postgres(Database):
    product = "PostgreSQL"
    names = NameRules(63, reserved=frozenset({"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}))
    types = {  # noqa: RUF012
        "double": "double precision",
        "timestamptz": "timestamp with time zone",
        FILE_NAME: 'text COLLATE "C"',
    }
    most_columns = 1600
    holds_nul = False

    def uri(self) -> str:
        url = parsed(self.place)
        login = quote(url.username or "", safe="")
        login += f":{quote(url.password, safe='')}" if url.password else ""
        host = f"[{url.host}]" if ":" in (url.host or "") else url.host or ""
        options = {
            "connect_timeout": CONNECT_SECONDS,
            "keepalives_idle": 30,
            "keepalives_interval": 10,
            "keepalives_count": 3,
            "application_name": "fileloop",
            **url.query,
            "client_encoding": "UTF8",
        }
        return (
            f"postgresql://{login and login + '@'}{host}{f':{url.port}' if url.port else ''}/"
            f"{quote(url.database or '', safe='')}?{urlencode(options, True, quote_via=quote)}"
        )

    def start_session(self) -> None:
        """Begin the first transaction. Settings are local to it, as a pooler needs them to be."""
        self.begin()
        if self.schema is None:
            [(self.schema,)] = self.rows(
                "SELECT coalesce((SELECT n.nspname FROM pg_class c JOIN pg_namespace n ON n.oid = "
                f"c.relnamespace WHERE c.oid = to_regclass({VALUE})), current_schema())::text",
                [self.quote(self.place.table)],
            )

    def begin(self) -> None:
        settings = {
            "lock_timeout": f"{max(self.place.wait_seconds, 1) * 1000:.0f}",
            "TimeZone": "UTC",
            "DateStyle": "ISO",
            "extra_float_digits": "3",
            "client_min_messages": "error",
            "idle_in_transaction_session_timeout": "0",
            "jit": "off",
        }
        calls = (f"set_config('{name}', '{value}', true)" for name, value in settings.items())
        self.rows(f"SELECT {', '.join(calls)}")

    def judged(self, code: str | None, words: str) -> TargetError:
        if code == "55P03":
            words = "another session holds a lock on it. Try again, or raise target.wait_seconds."
        passing = code.startswith(_PASSING) if code else not _WRONG_LOGIN.search(words)
        return self.failure(words, retryable=passing, refusal=(code or "").startswith(_REFUSALS))

    def capacity(self, declared: str) -> Capacity:
        return Capacity("decimal(18,2)") if declared == "money" else capacity_of(declared)

    def among(self, column: str, values: Collection[object]) -> Iterator[Condition]:
        if len(values) <= 20:
            yield from super().among(column, values)
        else:  # in one statement, since for each the planner may choose a pass over the table
            listed = f"SELECT json_array_elements_text({VALUE}::text::json)"
            yield (
                f"{column} = ANY (ARRAY({listed}))",
                [json.dumps(list(values), ensure_ascii=False)],
            )

    def _catalog_rows(self, select: str, table: str, rest: str = "") -> list[Any]:
        """`select` leaves a join open, to the table as `c`."""
        return self.rows(
            f"{select} JOIN pg_namespace n ON n.oid = c.relnamespace "
            f"WHERE n.nspname = {VALUE}::text AND c.relname = {VALUE}::text {rest}",
            [self.schema or "", table],
        )

    def describe(self, table: str) -> list[Column] | None:
        found = self._catalog_rows(
            "SELECT c.relkind::text, a.attname::text, CASE WHEN t.typtype = 'd' THEN "
            "format_type(t.typbasetype, t.typtypmod) ELSE format_type(a.atttypid, a.atttypmod) END,"
            " a.attnotnull AND NOT a.atthasdef AND a.attidentity = '', "
            "a.attgenerated <> '' OR a.attidentity = 'a' FROM pg_attribute a "
            "JOIN pg_type t ON t.oid = a.atttypid JOIN pg_class c ON c.oid = a.attrelid",
            table,
            "AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum",
        )
        if found and found[0][0] not in ("r", "p"):
            raise self.not_a_table(table)
        return [
            Column(name, declared, required=required, generated=generated)
            for _, name, declared, required, generated in found
        ] or None

    def indexes(self, table: str) -> list[str]:
        select = (
            "SELECT i.relname::text FROM pg_index x JOIN pg_class i ON i.oid = x.indexrelid "
            "JOIN pg_class c ON c.oid = x.indrelid"
        )
        return [name for (name,) in self._catalog_rows(select, table)]

    def lock(self, table: str) -> None:
        digest = hashlib.sha256(f"fileloop {self.table(table)}".encode()).digest()
        self.run(f"SELECT pg_advisory_xact_lock({int.from_bytes(digest[:7])})::text")

    def create_schema(self) -> None:
        # Asked first, because IF NOT EXISTS needs the right to create even where it does nothing.
        there = f"SELECT 1 FROM pg_namespace WHERE nspname = {VALUE}::text"
        if self.schema and not self.rows(there, [self.schema]):
            self.run(f"CREATE SCHEMA {self.quote(self.schema)}")

    def add_columns(self, table: str, columns: Sequence[Column]) -> None:
        additions = ", ".join(f"ADD {self.definitions([column])}" for column in columns)
        self.run(f"ALTER TABLE {self.table(table)} {additions}")

    def converted(self, value: str, old: Column, new: Column) -> str:
        # The direct cast from a double to a decimal keeps only 15 digits.
        through = "::text" if old.type == "double" and new.type.startswith("decimal") else ""
        return f"CAST({value}{through} AS {new.declared})"

    def retype(self, table: str, old: Column, new: Column, *, blank: bool) -> None:
        name = self.quote(old.name)
        empty = blank or not self.any_row(table, f"{name} IS NOT NULL")  # not every cast exists
        using = "NULL" if empty else self.converted(name, old, new)
        with views_aside(self, table, old):
            self.run(
                f"ALTER TABLE {self.table(table)} ALTER {name} TYPE {new.declared} USING {using}"
            )

    def is_needed(self, table: str, column: Column) -> bool:
        uses = (
            "SELECT 1 FROM pg_depend d WHERE d.refclassid = 'pg_class'::regclass "
            "AND d.refobjid = c.oid AND d.refobjsubid = a.attnum"
        )
        return bool(
            self.rows(
                "SELECT 1 FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid "
                f"WHERE c.oid = to_regclass({VALUE}) AND a.attname = {VALUE}::text "
                f"AND (a.attacl IS NOT NULL OR EXISTS ({uses}))",
                [self.table(table), column.name],
            )
        )

    def scratch(self, name: str, columns: Sequence[Column]) -> str:
        self.run(f"CREATE TEMPORARY TABLE {name} ({self.definitions(columns)}) ON COMMIT DROP")
        return f"pg_temp.{name}"

    def filled(self, table: str) -> None:
        self.run(f"ANALYZE {table}")


class _Reader(Postgres):
    def open(self) -> None:
        import psycopg2

        self._connection = psycopg2.connect(self.uri())
        self._connection.set_session(isolation_level="READ COMMITTED", readonly=True)

    def close(self) -> None:
        self._connection.close()

    def _execute(self, sql: str, values: Sequence[object], fetch: bool) -> list[Any]:
        with self._connection.cursor() as cursor:
            cursor.execute(percent_style(sql) if values else sql, values or None)
            return list(cursor.fetchall()) if fetch else []

    def _append(self, table: str, frame: "pl.DataFrame", columns: Sequence[Column]) -> None:
        raise NotImplementedError("this connection only reads")

    def _fault(self, error: Exception) -> TargetError | None:
        import psycopg2

        if not isinstance(error, psycopg2.Error):
            return None
        return self.judged(error.pgcode, error.diag.message_primary or str(error))


class _Writer(Postgres):
    def open(self) -> None:
        from adbc_driver_postgresql import dbapi  # type: ignore[import-untyped]

        # The driver's own transactions would take a ROLLBACK TO SAVEPOINT for their end.
        self._connection = dbapi.connect(self.uri(), autocommit=True)
        self._begun = False

    def close(self) -> None:
        self._connection.close()

    def begin(self) -> None:
        if not self._begun:
            # Whatever the server's default, what is read after the lock must be the newest.
            self.run("BEGIN ISOLATION LEVEL READ COMMITTED")
            self._begun = True
            super().begin()
            self.run("SET CONSTRAINTS ALL IMMEDIATE")  # so that a file can be blamed

    def rollback(self) -> None:
        self._begun = False
        super().rollback()

    def _execute(self, sql: str, values: Sequence[object], fetch: bool) -> list[Any]:
        def statement(cursor: Any) -> list[Any]:
            if not (fetch or values):
                cursor.executescript(sql)
                return []
            cursor.execute(numbered(sql), list(values))
            return cursor.fetchall() if fetch else []

        return self._on_cursor(statement)

    def _on_cursor(self, action: Callable[[Any], list[Any]]) -> list[Any]:
        with self._connection.cursor() as cursor:
            return interruptibly(lambda: action(cursor), cursor.adbc_cancel)

    def _append(self, table: str, frame: "pl.DataFrame", columns: Sequence[Column]) -> None:
        if not any(column.fixed for column in columns):
            self._copy(table, frame, columns, db_schema_name=self.schema)
            return
        # A binary COPY needs the very types of the table, so the user's types are fed as text.
        plain = [self.column(f"c{at}", column.type) for at, column in enumerate(columns)]
        casts = [
            f"c{at}::text::{_unsized(column.declared)}" if column.fixed else f"c{at}"
            for at, column in enumerate(columns)
        ]
        stage = self.scratch(_STAGE, plain)
        self._copy(_STAGE, frame, plain, temporary=True)
        self.run(
            f"INSERT INTO {self.table(table)} ({self.listed(columns)}) "
            f"SELECT {', '.join(casts)} FROM {stage}"
        )
        self.run(f"DROP TABLE {stage}")

    def _copy(
        self, table: str, frame: "pl.DataFrame", columns: Sequence[Column], **where: Any
    ) -> None:
        import pyarrow as pa

        from fileloop_assets.targets.checks import by_position

        data = by_position(frame).to_arrow().rename_columns([column.name for column in columns])
        for at, field in enumerate(data.schema):
            if pa.types.is_time(field.type):
                data = data.set_column(at, field.name, data[at].cast(pa.time64("us"), safe=False))
        rows = max(1, _BYTES_AT_ONCE * len(data) // max(1, data.nbytes))
        reader = data.to_reader(rows)
        self._on_cursor(lambda cursor: cursor.adbc_ingest(table, reader, mode="append", **where))

    def _fault(self, error: Exception) -> TargetError | None:
        from adbc_driver_manager import Error

        if not isinstance(error, Error):
            return None
        said = re.search(r"(?:ERROR|FATAL): +(.*(?:\nDETAIL:.*)?)", str(error))
        words = said[1] if said else str(error).split("Query was:")[0]
        words = re.sub(r"^\w+: \[libpq\] |DETAIL: +", "", words.replace("\nDETAIL", ". DETAIL"))
        return self.judged(error.sqlstate, words)


def _unsized(declared: str) -> str:
    """The type without its size: a cast to varchar(3) cuts where an assignment refuses."""
    bare = re.sub(r"\(\d+(,-?\d+)?\)", "", declared)
    return {"character": "bpchar", "bit": "varbit"}.get(bare, bare)
