"""MySQL and MariaDB, through PyMySQL. Their DDL commits by itself."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fileloop_assets.errors import TargetError
from fileloop_assets.targets.columns import FILE_NAME, Capacity, Column, capacity_of
from fileloop_assets.targets.database import CONNECT_SECONDS, VALUE, Database, Place, percent_style
from fileloop_assets.targets.dialects.urls import parsed
from fileloop_assets.targets.naming import NameRules

if TYPE_CHECKING:
    import polars as pl

_REFUSALS = {1048, 1062, 1118, 1153, 1264, 1265, 1292, 1364, 1366, 1406, 1452, 1644, 3819, 4025}
_PASSING = {3, 1021, 1030, 1040, 1053, 1114, 1180, 1205, 1213, 1290, 1317, 1927, 2002, 2003, 2006}
_PASSING |= {0, 2013}
_LOCKED = "another session holds a lock on it. Try again, or raise target.wait_seconds."
_INDEX_BYTES = 3072
_SWITCHES = ("ssl_disabled", "ssl_verify_cert", "ssl_verify_identity")
_OPTIONS = ("unix_socket", "ssl_ca", "ssl_cert", "ssl_key", "password", "read_default_file")


def _fold(name: str) -> str:
    """Errs on the safe side: which letters are one depends on the server and the table's width."""
    bare = (one for one in unicodedata.normalize("NFD", name) if not unicodedata.combining(one))
    return "".join(bare).replace("ß", "s").upper().lower()


def connect(place: Place, write: bool) -> "MySQL":
    try:
        import pymysql  # noqa: F401
    except ImportError:
        raise TargetError(
            "MySQL and MariaDB need a driver. Install it with: pip install pymysql"
        ) from None
    db = MySQL(place)
    db.guarded(db.open)
    try:
        db.start_session()
    except BaseException:
        db.close()
        raise
    return db


class MySQL(Database):
    product = "MySQL"
    names = NameRules(
        63,
        fold=_fold,
        allows=lambda character: ord(character) <= 0xFFFF,
        reserved=frozenset({"db_row_id", "db_trx_id", "db_roll_ptr", "fts_doc_id"}),
    )
    atomic_ddl = False
    most_columns = 1017
    longest_key = 250
    holds_nan = holds_infinity = holds_any_year = False

    def open(self) -> None:
        import pymysql

        url = parsed(self.place)
        query = {name: str(value) for name, value in url.query.items()}
        if unknown := sorted(query.keys() - {*_OPTIONS, *_SWITCHES, "charset", "connect_timeout"}):
            raise self.failure(
                f"target.url has no option {unknown[0]}; use {', '.join(_OPTIONS + _SWITCHES)}."
            )
        if not (self.schema or url.database):
            raise self.failure("target.url names no database. Add one after the host.")
        options: dict[str, Any] = {"password": (url.password or "").encode()}
        options |= {name: query[name] for name in _OPTIONS if name in query}
        options |= {one: query[one].lower() in ("1", "true") for one in _SWITCHES if one in query}
        seconds = int(query.get("connect_timeout", CONNECT_SECONDS))
        self.schema = self.schema or url.database
        self._connection = pymysql.connect(
            host=url.host,
            port=url.port or 3306,
            user=url.username,
            database=url.database,
            charset="utf8mb4",
            autocommit=True,
            connect_timeout=seconds,
            read_timeout=seconds,
            **options,
        )
        # The limit is for a server that never greets; a long ALTER must be waited for.
        self._connection._read_timeout = None

    def start_session(self) -> None:
        seconds = round(max(self.place.wait_seconds, 1))
        self.run(
            "SET sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', time_zone = '+00:00', "
            f"lock_wait_timeout = {seconds}, innodb_lock_wait_timeout = {seconds}"
        )
        # Gap locks in the shared book would hold up the pipelines of other tables.
        self.run("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
        [(version, self._folds_tables, self._packet)] = self.rows(
            "SELECT VERSION(), @@lower_case_table_names, @@max_allowed_packet"
        )
        self._is_maria = "mariadb" in version.lower()
        self.product = "MariaDB" if self._is_maria else "MySQL"
        # Plain utf8mb4_bin would take "a" and "a " for one text.
        self._exact = f"COLLATE utf8mb4_{'nopad' if self._is_maria else '0900'}_bin"
        self.types = {
            "text": f"longtext {self._exact}",
            FILE_NAME: f"text {self._exact}",
            "boolean": "tinyint(1)",
            "time": "time(6)",
            "timestamp": "datetime(6)",
            "timestamptz": "datetime(6)",
        }

    def close(self) -> None:
        if self._connection.open:
            self._connection.close()

    def _execute(self, sql: str, values: Sequence[object], fetch: bool) -> list[Any]:
        with self._connection.cursor() as cursor:
            cursor.execute(percent_style(sql) if values else sql, values or None)
            return list(cursor.fetchall())

    def _append(self, table: str, frame: "pl.DataFrame", columns: Sequence[Column]) -> None:
        import polars as pl

        from fileloop_assets.targets.checks import by_position

        # Literals are built a column at a time, where the driver would go value by value.
        start = f"INSERT INTO {self.table(table)} ({self.listed(columns)}) VALUES ("
        literals = [_literal(pl.nth(at), dtype) for at, dtype in enumerate(frame.dtypes)]
        for part in by_position(frame).iter_slices(max(1, 500_000 // frame.width)):
            rows = part.select(pl.concat_str(literals, separator=",")).to_series()
            sizes = rows.str.len_bytes().cast(pl.Int64) + 3
            if (sizes + len(start) * 4 > self._packet - 2**19).any():
                raise self.failure("a row is larger than max_allowed_packet", refusal=True)
            for size in (sizes.cum_sum() // 2**19).rle().struct.field("len"):
                self._connection.query(f"{start}{'),('.join(rows[:size].to_list())})")
                rows = rows[size:]

    def _fault(self, error: Exception) -> TargetError | None:
        import pymysql

        if not isinstance(error, pymysql.MySQLError | OSError):
            return None
        code, *said = error.args if isinstance(error, pymysql.MySQLError) else (0, str(error))
        words = _LOCKED if code == 1205 else str(said[0] if said else code)
        return self.failure(
            words or "the connection was lost",
            retryable=code in _PASSING or not isinstance(code, int),
            refusal=code in _REFUSALS,
        )

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def identity(self, table: str) -> str:
        return table.lower() if self._folds_tables else table

    def capacity(self, declared: str) -> Capacity:
        word = re.split(r"[ (]", declared)[0]
        if declared.startswith("tinyint(1)"):
            return Capacity("boolean")
        if word == "year":
            return Capacity("bigint", 1901, 2155)
        if word == declared and word in ("time", "datetime", "timestamp"):
            declared += "(0)"
        found = capacity_of(declared)
        return found._replace(type="timestamptz") if word == "timestamp" else found

    def _catalog_rows(self, columns: str, view: str, table: str) -> list[Any]:
        found = self.rows(
            f"SELECT table_name, {columns} FROM information_schema.{view} "
            f"WHERE table_schema = {VALUE} AND table_name = {VALUE}",
            [self.schema, table],
        )
        return [row[1:] for row in found if self.identity(row[0]) == self.identity(table)]

    def describe(self, table: str) -> list[Column] | None:
        if not (kinds := self._catalog_rows("table_type, engine", "tables", table)):
            return None
        if kinds[0][0] == "VIEW":
            raise self.not_a_table(table)
        if kinds[0][1] in ("MyISAM", "Aria", "MEMORY", "CSV", "ARCHIVE"):
            raise self.failure(
                f'"{table}" uses the engine {kinds[0][1]}, which cannot undo half a load. '
                "Change it with ALTER TABLE ... ENGINE = InnoDB."
            )
        wanted = "column_name, column_type, collation_name, is_nullable, column_default, extra"
        return [
            Column(
                name,
                f"{kind} COLLATE {collation}" if collation else kind,
                required=nullable == "NO" and default is None and not extra,
                generated=bool(re.search("(VIRTUAL|STORED) GENERATED", extra)),
            )
            for _, name, kind, collation, nullable, default, extra in sorted(
                self._catalog_rows(f"ordinal_position, {wanted}", "columns", table)
            )
        ]

    def indexes(self, table: str) -> list[str]:
        return list({name for (name,) in self._catalog_rows("index_name", "statistics", table)})

    def lock(self, table: str) -> None:
        name = hashlib.sha256(self.table(self.identity(table)).encode()).hexdigest()[:40]
        seconds = max(self.place.wait_seconds, 1)
        if self.rows(f"SELECT GET_LOCK('fileloop {name}', {seconds:f})") != [(1,)]:
            raise self.failure(_LOCKED, retryable=True)

    def create_schema(self) -> None:
        there = f"SELECT 1 FROM information_schema.schemata WHERE schema_name = {VALUE}"
        if self.schema and not self.rows(there, [self.schema]):
            self.run(f"CREATE DATABASE {self.quote(self.schema)}")

    def create(self, table: str, columns: Sequence[Column]) -> None:
        self._allow_wide_rows()
        self.run(
            f"CREATE TABLE {self.table(table)} ({self.definitions(columns)}) "
            "ENGINE = InnoDB ROW_FORMAT = DYNAMIC CHARACTER SET utf8mb4"
        )

    def add_columns(self, table: str, columns: Sequence[Column]) -> None:
        self._allow_wide_rows()
        additions = ", ".join(f"ADD {self.definitions([column])}" for column in columns)
        self.run(f"ALTER TABLE {self.table(table)} {additions}")

    def _allow_wide_rows(self) -> None:
        """Judge each row by its real size, not the table by its largest possible row."""
        if self._is_maria:  # MySQL keeps the setting for administrators
            self.run("SET innodb_strict_mode = OFF")

    def create_index(self, table: str, name: str, columns: Sequence[Column]) -> None:
        start = min(255, (_INDEX_BYTES // len(columns) - 20) // 4)
        real = {column.name: column.declared for column in self.describe(table) or ()}
        parts = (
            self.quote(one.name) + (f"({start})" if re.match(r"\w*text", real[one.name]) else "")
            for one in columns
        )
        self.run(f"CREATE INDEX {self.quote(name)} ON {self.table(table)} ({', '.join(parts)})")

    def drop_index(self, table: str, name: str) -> None:
        self.run(f"DROP INDEX {self.quote(name)} ON {self.table(table)}")

    def mark(self, table: str, file: Column, mark: str) -> None:
        [found] = [column for column in self.describe(table) or () if column.name == file.name]
        if not found.declared.endswith(self._exact):  # else removing a.csv would remove A.csv
            exact = f"{found.declared.partition(' COLLATE')[0]} {self._exact}"
            self.retype(table, found, replace(found, declared=exact), blank=False)
        super().mark(table, file, mark)

    def converted(self, value: str, old: Column, new: Column) -> str:
        if new.type in ("text", "blank"):
            return f"CAST({value} AS CHAR) {self._exact}"
        kind = "SIGNED" if new.type in ("bigint", "boolean") else new.declared
        return f"CAST({value} AS {kind})"

    def retype(self, table: str, old: Column, new: Column, *, blank: bool) -> None:
        self._allow_wide_rows()
        [comment] = [
            text
            for name, text in self._catalog_rows("column_name, column_comment", "columns", table)
            if name == old.name
        ]
        rest = f"{' NOT NULL' if old.required else ''} COMMENT {VALUE}"
        self.run(
            f"ALTER TABLE {self.table(table)} MODIFY {self.definitions([new])}{rest}", [comment]
        )

    def is_needed(self, table: str, column: Column) -> bool:
        if (column.name,) in self._catalog_rows("column_name", "statistics", table):
            return True
        texts = self.rows(
            "SELECT view_definition FROM information_schema.views "
            "WHERE table_schema NOT IN ('sys', 'mysql') UNION ALL "
            "SELECT action_statement FROM information_schema.triggers WHERE trigger_schema <> 'sys'"
        )
        # The text of someone else's view comes back empty: it may use anything.
        near = [
            text for (text,) in texts if not text or self.schema in text or "NEW." in text.upper()
        ]
        [(_, create)] = self.rows(f"SHOW CREATE TABLE {self.table(table)}")
        return (
            not all(near) or column.is_named_in(near) or create.count(self.quote(column.name)) > 1
        )

    def scratch(self, name: str, columns: Sequence[Column]) -> str:
        self.run(f"DROP TEMPORARY TABLE IF EXISTS {self.table(name)}")
        self.run(f"CREATE TEMPORARY TABLE {self.table(name)} ({self.definitions(columns)})")
        return self.table(name)

    def joined(self, few: str, table: str, columns: Sequence[Column]) -> str:
        return f"{few} f STRAIGHT_JOIN {self.table(table)} t ON {self.equal('f', 't', columns)}"

    def delete_matching(self, table: str, scratch: str, columns: Sequence[Column]) -> None:
        self.run(f"DELETE t FROM {self.joined(scratch, table, columns)}")


def _literal(value: "pl.Expr", dtype: "pl.DataType") -> "pl.Expr":
    import polars as pl

    if dtype == pl.String:
        text = value.str.replace_many(["\\", "'", "\0"], ["\\\\", "''", "\\0"])
    elif dtype.is_temporal() and dtype != pl.Date:
        text = value.dt.to_string("%T%.6f" if dtype == pl.Time else "%F %T%.6f")
    else:
        text = value.cast(pl.String)
    if dtype == pl.String or dtype.is_temporal():
        text = "'" + text + "'"
    return text.fill_null("NULL")
