"""SQLite. Dates, times and decimals are stored as text, which keeps them exact."""

import re
import sqlite3
from collections.abc import Sequence
from datetime import date, datetime, time
from decimal import Context, Decimal, Inexact, InvalidOperation
from typing import TYPE_CHECKING, Any

from fileloop_assets.errors import TargetError
from fileloop_assets.records import ColumnType, decimal_size
from fileloop_assets.targets.columns import Capacity, Column, capacity_of, stored_as
from fileloop_assets.targets.database import VALUE, Database, Place
from fileloop_assets.targets.naming import NameRules, ascii_lower

if TYPE_CHECKING:
    import polars as pl

_EXACT_DECIMAL = "decimal_text"
"""A type name with "text" in it stops SQLite from turning the digits into a float."""
_FLOAT_DIGITS = 15
_BUSY = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)
_PASSING = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)


def connect(place: Place, write: bool) -> "SQLite | None":
    db = SQLite(place)
    return db if db.guarded(lambda: db.open(write)) else None


class SQLite(Database):
    product = "SQLite"
    names = NameRules(fold=ascii_lower)
    most_columns = 2000
    holds_nan = False
    holds_any_year = False

    def open(self, write: bool) -> bool:
        path = self.place.path.absolute()
        if write:
            path.parent.mkdir(parents=True, exist_ok=True)
        elif not path.exists():
            return False
        # Not read-only even to read: that could not roll back what a killed writer left.
        self._connection = sqlite3.connect(
            f"{path.as_uri()}?mode={'rwc' if write else 'rw'}",
            uri=True,
            timeout=self.place.wait_seconds,
            isolation_level=None,
        )
        self._connection.create_function("fileloop_cast", 3, _cast, deterministic=True)
        if not write:
            self.run("BEGIN")
        return True

    def close(self) -> None:
        self._connection.close()

    def begin(self) -> None:
        self.run("BEGIN IMMEDIATE")

    def rollback(self) -> None:
        self.guarded(self._connection.rollback)  # a trigger may have rolled back already

    def _execute(self, sql: str, values: Sequence[object], fetch: bool) -> list[Any]:
        return self._connection.execute(sql.replace(VALUE, "?"), values).fetchall()

    def _append(self, table: str, frame: "pl.DataFrame", columns: Sequence[Column]) -> None:
        marks = ", ".join("?" * len(columns))
        # OR ABORT, since a table's own ON CONFLICT clause would drop rows without a word.
        sql = f"INSERT OR ABORT INTO {self.table(table)} ({self.listed(columns)}) VALUES ({marks})"
        for part in frame.iter_slices(max(1, 200_000 // frame.width)):
            cells = map(_cells, part.get_columns(), columns)
            self._connection.executemany(sql, zip(*cells, strict=True))

    def _fault(self, error: Exception) -> TargetError | None:
        if not isinstance(error, sqlite3.Error | OSError):
            return None
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in _BUSY:
            return TargetError(
                f"{self.place.path} is locked by another program. Nothing was lost. "
                "Close it there and run again, or raise target.wait_seconds.",
                retryable=True,
            )
        return self.failure(
            str(error),
            retryable=code in _PASSING or isinstance(error, OSError),
            refusal=isinstance(error, sqlite3.IntegrityError | sqlite3.DataError),
        )

    def column(self, name: str, kind: ColumnType) -> Column:
        if decimal_size(kind):
            return Column(name, kind.replace("decimal", _EXACT_DECIMAL), kind)
        return super().column(name, kind)

    def capacity(self, declared: str) -> Capacity:
        """By the rules of affinity: a type's name decides what SQLite makes of a value."""
        text = declared.lower()
        if text.startswith(_EXACT_DECIMAL):
            return capacity_of(text.replace(_EXACT_DECIMAL, "decimal"))
        named = capacity_of(text)
        if "int" in text:
            return Capacity("bigint")
        if text in ("", "any") or re.search("char|clob|text|blob", text):
            return Capacity("text", characters=named.characters)
        if (size := decimal_size(named.type)) and size[0] > _FLOAT_DIGITS:
            most = 10 ** max(0, _FLOAT_DIGITS - size[1])
            return named._replace(lowest=-most, highest=most)
        return Capacity("double") if named.type in ("text", "double") else named

    def _schema_rows(self, columns: str, table: str) -> list[Any]:
        select = f"SELECT {columns} FROM sqlite_master WHERE tbl_name = {VALUE} COLLATE NOCASE"
        return self.rows(select, [table])

    def describe(self, table: str) -> list[Column] | None:
        if ("view",) in self._schema_rows("type", table):
            raise self.not_a_table(table)
        found = self.rows(f"SELECT * FROM pragma_table_xinfo({VALUE}, 'main')", [table])
        return [
            Column(name, kind, required=not_null and default is None and not key, generated=hidden)
            for _, name, kind, not_null, default, key, hidden in found
        ] or None

    def indexes(self, table: str) -> list[str]:
        return [name for kind, name in self._schema_rows("type, name", table) if kind == "index"]

    def converted(self, value: str, old: Column, new: Column) -> str:
        return f"fileloop_cast({value}, '{stored_as(old.type)}', '{stored_as(new.type)}')"

    def retype(self, table: str, old: Column, new: Column, *, blank: bool) -> None:
        """SQLite cannot, so the table is made again from its own text, with one word changed."""
        parts = [row for row in self._schema_rows("type, sql", table) if row[1]]
        [create] = [sql for kind, sql in parts if kind == "table"]
        definition = rf"(?<=[(,\s]){re.escape(self.definitions([old]))}(?=[,)\s])"
        create, found = re.subn(definition, lambda _: self.definitions([new]), create, flags=re.I)
        if found != 1:
            raise self.failure(
                f'column "{old.name}" must become {new.declared}. Change it by hand.'
            )
        columns = [column for column in self.describe(table) or () if not column.generated]
        using = "NULL" if blank else self.converted(self.quote(old.name), old, new)
        values = (using if one.name == old.name else self.quote(one.name) for one in columns)
        copy = self.scratch("fileloop_copy", [Column(one.name, "") for one in columns])
        self.run(f"INSERT INTO {copy} SELECT {', '.join(values)} FROM {self.table(table)}")
        self.drop(table)
        self.run(create)
        self.run(f"INSERT INTO {self.table(table)} ({self.listed(columns)}) SELECT * FROM {copy}")
        self.run(f"DROP TABLE {copy}")
        for sql in (sql for kind, sql in parts if kind != "table"):
            self.run(sql)

    def is_needed(self, table: str, column: Column) -> bool:
        """Any mention counts: a view that loses a quoted name would read it as a string."""
        texts = self.rows(
            "SELECT sql FROM sqlite_master WHERE type IN ('view', 'trigger') "
            f"OR (type = 'index' AND tbl_name = {VALUE} COLLATE NOCASE)",
            [table],
        )
        if column.is_named_in(sql or "" for (sql,) in texts):
            return True
        self.run("SAVEPOINT trial")
        try:
            self.drop_column(table, column)
        except TargetError as error:
            if error.retryable:
                raise
            return True
        finally:
            self.run("ROLLBACK TO trial")
            self.run("RELEASE trial")
        return False

    def joined(self, few: str, table: str, columns: Sequence[Column]) -> str:
        return f"{few} f CROSS JOIN {self.table(table)} t ON {self.equal('f', 't', columns)}"

    def delete_matching(self, table: str, scratch: str, columns: Sequence[Column]) -> None:
        names = self.listed(columns)
        self.run(
            f"DELETE FROM {self.table(table)} WHERE ({names}) IN (SELECT {names} FROM {scratch})"
        )


def _cells(values: "pl.Series", column: Column) -> list[Any]:
    if column.type in ("time", "timestamp", "timestamptz"):
        layout = {"time": "%T%.6f", "timestamp": "%F %T%.6f", "timestamptz": "%F %T%.6f+00:00"}
        text = values.dt.to_string(layout[column.type])
        return text.str.replace(".000000", "", literal=True).to_list()
    if column.type == "date" or decimal_size(column.type):
        return values.cast(str).to_list()
    return values.to_list()


def _cast(value: Any, old: ColumnType, new: ColumnType) -> str | float | None:
    """A stored value as another type stores it, or null if it is not one."""
    if value is None:
        return None
    text = str(bool(value)).lower() if old == "boolean" else str(value)
    try:
        if size := decimal_size(new):
            exact = Context(prec=size[0], traps=[Inexact, InvalidOperation])
            return f"{Decimal(text).quantize(Decimal(1).scaleb(-size[1]), context=exact):f}"
        match new:
            case "boolean":
                return {"true": 1, "false": 0}.get(text)
            case "bigint":
                return whole if -(2**63) <= (whole := int(Decimal(text))) < 2**63 else None
            case "double":
                return float(text)
            case "date":
                return date.fromisoformat(text[:10]).isoformat()
            case "time":
                return time.fromisoformat(text).isoformat()
            case "timestamp" | "timestamptz":
                return datetime.fromisoformat(text).isoformat(" ")
    except (ValueError, ArithmeticError):
        return None
    return text
