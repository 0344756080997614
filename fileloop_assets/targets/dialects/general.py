"""Any other database that SQLAlchemy knows. Nothing is assumed of its DDL or its savepoints."""

import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from sqlalchemy.dialects import mssql, oracle

from fileloop_assets.errors import TargetError
from fileloop_assets.records import ColumnType, decimal_size
from fileloop_assets.targets.columns import (
    DOCUMENT,
    FILE_NAME,
    Capacity,
    Column,
    capacity_of,
    stored_as,
)
from fileloop_assets.targets.database import CONNECT_SECONDS, VALUE, Database, Place
from fileloop_assets.targets.dialects.urls import parsed
from fileloop_assets.targets.naming import NameRules

if TYPE_CHECKING:
    import polars as pl

_MSSQL: Any = mssql  # its types for times have no annotations
_EXACT = "Latin1_General_100_BIN2"
_TYPES: dict[str, sa.types.TypeEngine[Any]] = {
    "boolean": sa.Boolean().with_variant(sa.SmallInteger(), "oracle"),
    "bigint": sa.BigInteger(),
    "double": sa.Double().with_variant(oracle.BINARY_DOUBLE(), "oracle"),
    "date": sa.Date().with_variant(mssql.DATE(), "mssql"),
    "time": sa.Time()
    .with_variant(_MSSQL.TIME(6), "mssql")
    .with_variant(oracle.VARCHAR2(15), "oracle"),
    "timestamp": sa.DateTime()
    .with_variant(_MSSQL.DATETIME2(6), "mssql")
    .with_variant(oracle.TIMESTAMP(), "oracle"),
    "timestamptz": sa.DateTime(timezone=True)
    .with_variant(_MSSQL.DATETIMEOFFSET(6), "mssql")
    .with_variant(oracle.TIMESTAMP(timezone=True), "oracle"),
    "text": sa.Unicode(4000).with_variant(mssql.NVARCHAR(4000, _EXACT), "mssql"),
    FILE_NAME: sa.Unicode(800).with_variant(mssql.NVARCHAR(800, _EXACT), "mssql"),
    DOCUMENT: sa.UnicodeText().with_variant(mssql.NVARCHAR(None), "mssql"),
}
_SPELLINGS = {
    "mssql": {
        r"^bit$": "boolean",
        r"^tinyint$": "tinyint unsigned",
        r"^float(\(53\))?$": "double",
        r"^(small)?money$": "decimal(19,4)",
        r"^datetime$": "timestamp(2)",
        r"^smalldatetime$": "timestamp(0)",
        r"^datetime2": "timestamp",
        r"^datetimeoffset": "timestamptz",
    },
    "oracle": {
        r"^(number\(19(, 0)?\)|integer|smallint)$": "bigint",
        r"^(binary_double|float)\b.*": "double",
        r"^binary_float$": "real",
    },
}
_RETYPE = {"mssql": "ALTER COLUMN {} {}", "oracle": "MODIFY ({} {})"}
_TIMEOUTS = {"pyodbc": "timeout", "pymssql": "login_timeout", "oracledb": "tcp_connect_timeout"}


def connect(place: Place, write: bool) -> "General":
    url = parsed(place)
    try:
        timeout = _TIMEOUTS.get(url.get_driver_name())
        arguments = {timeout: CONNECT_SECONDS} if timeout else {}
        engine = sa.create_engine(
            url, poolclass=sa.NullPool, hide_parameters=True, connect_args=arguments
        )
    except (ImportError, sa.exc.ArgumentError) as error:
        need = f"the package {error.name}" if isinstance(error, ImportError) else "its dialect"
        raise TargetError(
            f"target.url starts with {url.drivername}://, which needs {need}. Install it, or use "
            "duckdb, postgresql, mysql or sqlite."
        ) from None
    db = General(place, engine.dialect)
    db.connection = db.guarded(engine.connect)
    return db


class General(Database):
    atomic_ddl = False
    savepoints = False
    most_columns = 1000
    holds_nul = holds_nan = holds_infinity = holds_any_year = False
    connection: sa.Connection

    def __init__(self, place: Place, dialect: sa.Dialect) -> None:
        super().__init__(place)
        self._dialect, self.product = dialect, dialect.name
        self._in_transaction = False
        self._scratches: dict[str, str] = {}
        # Drivers disagree on how to escape % and ?, and Oracle has no way to escape a quote.
        self.names = NameRules(
            min(dialect.max_identifier_length, 128),
            fold=str.casefold,
            allows=lambda character: character not in '"%?:\\',
        )

    def close(self) -> None:
        try:
            with suppress(TargetError):
                self.rollback()
                for table in self._scratches.values():
                    self.drop(table)
        finally:
            self.connection.close()

    def begin(self) -> None:
        self._in_transaction = True

    def commit(self) -> None:
        self._in_transaction = False
        self.guarded(self.connection.commit)

    def rollback(self) -> None:
        self._in_transaction = False
        self.guarded(self.connection.rollback)

    def _execute(self, sql: str, values: Sequence[object], fetch: bool) -> list[Any]:
        return self._send(_statement(sql, values), fetch)

    def _send(self, statement: sa.Executable, fetch: bool) -> list[Any]:
        result = self.connection.execute(statement)
        rows = list(map(tuple, result)) if fetch else []
        if not self._in_transaction:
            self.connection.commit()
        return rows

    def first(self, count: int, what: str, source: str) -> list[Any]:
        select = sa.select(_statement(what, ())).select_from(_statement(source, ())).limit(count)
        return self.guarded(lambda: self._send(select, True))

    def _append(self, table: str, frame: "pl.DataFrame", columns: Sequence[Column]) -> None:
        # Parameters get plain names of their own, whatever the columns are called.
        kinds = [_type(column.type) for column in columns]
        marks = [sa.bindparam(f"Value{at}", type_=kind) for at, kind in enumerate(kinds)]
        sql = f"INSERT INTO {self.table(table)} ({self.listed(columns)}) VALUES "
        insert = sa.text(sql + f"({', '.join(f':{mark.key}' for mark in marks)})").bindparams(
            *marks
        )
        keys = [mark.key for mark in marks]
        for part in frame.iter_slices(max(1, 50_000 // frame.width)):
            cells = zip(*map(self._cells, part.get_columns(), columns), strict=True)
            self.connection.execute(insert, [dict(zip(keys, row, strict=True)) for row in cells])

    def _cells(self, values: "pl.Series", column: Column) -> list[Any]:
        if self._dialect.name == "oracle" and column.type == "time":
            return values.dt.to_string("%T%.6f").to_list()
        if self._dialect.name == "oracle" and column.type == "boolean":
            return values.cast(int).to_list()
        return values.to_list()

    def _fault(self, error: Exception) -> TargetError | None:
        if not isinstance(error, sa.exc.SQLAlchemyError):
            return None
        lost = getattr(error, "connection_invalidated", False)
        return self.failure(
            str(getattr(error, "orig", None) or error),
            retryable=lost or isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError),
            refusal=isinstance(error, sa.exc.DataError | sa.exc.IntegrityError),
        )

    def quote(self, name: str) -> str:
        quoted = self._dialect.identifier_preparer.quote(name)
        # SQLAlchemy's list of Oracle's reserved words lacks some, "file" and "rows" among them.
        plain_in_oracle = quoted == name and self._dialect.name == "oracle"
        return f'"{name.upper()}"' if plain_in_oracle else quoted

    def column(self, name: str, kind: ColumnType) -> Column:
        return Column(name, _type(kind).compile(self._dialect), kind)

    def capacity(self, declared: str) -> Capacity:
        text = declared.lower()
        for pattern, standard in _SPELLINGS.get(self._dialect.name, {}).items():
            text = re.sub(pattern, standard, text)
        found = capacity_of(text)
        # Oracle keeps our times of day as text, whose length is no limit to a time.
        return found._replace(characters=None) if text.startswith("varchar2(15") else found

    def describe(self, table: str) -> list[Column] | None:
        def reflect() -> list[Column] | None:
            inspector = sa.inspect(self.connection)
            if not inspector.has_table(table, self.schema):
                return None
            return [
                Column(
                    str(one["name"]),
                    one["type"].compile(self._dialect),
                    required=not (one["nullable"] or one["default"] or one.get("identity")),
                    generated=bool(one.get("computed") or one.get("identity")),
                )
                for one in inspector.get_columns(table, self.schema)
            ]

        return self.guarded(reflect)

    def indexes(self, table: str) -> list[str]:
        found = self.guarded(lambda: sa.inspect(self.connection).get_indexes(table, self.schema))
        return [str(index["name"]) for index in found]

    def drop_index(self, table: str, name: str) -> None:
        on = sa.Table(table, sa.MetaData(), sa.Index(name, sa.text("1")), schema=self.schema)
        self.guarded(lambda: self._send(sa.schema.DropIndex(next(iter(on.indexes))), False))

    def retype(self, table: str, old: Column, new: Column, *, blank: bool) -> None:
        clause = _RETYPE.get(self._dialect.name, "ALTER COLUMN {} SET DATA TYPE {}")
        self.run(
            f"ALTER TABLE {self.table(table)} {clause.format(self.quote(old.name), new.declared)}"
        )

    def converted(self, value: str, old: Column, new: Column) -> str:
        return f"CAST({value} AS {new.declared.partition(' COLLATE')[0]})"

    def is_needed(self, table: str, column: Column) -> bool:
        return True  # there is no portable way to ask

    def scratch(self, name: str, columns: Sequence[Column]) -> str:
        """An ordinary table, since no two of these databases agree on temporary ones."""
        if name not in self._scratches:
            self._scratches[name] = f"{name}_{secrets.token_hex(4)}"
            self.create(self._scratches[name], columns)
        return self.table(self._scratches[name])


def _type(kind: ColumnType) -> sa.types.TypeEngine[Any]:
    size = decimal_size(kind)
    return sa.Numeric(*size) if size else _TYPES[stored_as(kind)]


def _statement(sql: str, values: Sequence[object]) -> sa.TextClause:
    first, *rest = sql.replace(":", r"\:").split(VALUE)
    text = first + "".join(f":Value{at}{part}" for at, part in enumerate(rest))
    marks = (sa.bindparam(f"Value{at}", one, sa.Unicode()) for at, one in enumerate(values))
    return sa.text(text).bindparams(*marks)
