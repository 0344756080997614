"""An empty target for each run, and reading its table back."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import Any

import adbc_driver_postgresql.dbapi
import duckdb
import polars as pl
import sqlalchemy

from benchmarks.answers import Answer, fingerprint, total

_FILES = {
    "duckdb": "duckdb:///{}/warehouse.duckdb",
    "sqlite": "sqlite:///{}/warehouse.sqlite",
    "merged.csv": "{}/merged.csv",
    "merged.parquet": "{}/merged.parquet",
}
_BATCH = 500_000


class Servers(ExitStack):
    """The test suite's throwaway servers on loopback, each started when it is first needed."""

    def new_target(self, kind: str, folder: Path) -> str:
        if kind in _FILES:
            return _FILES[kind].format(folder)
        return str((self._postgres if kind == "postgres" else self._mysql).new_database())

    @cached_property
    def _postgres(self) -> Any:
        from fileloop_assets_tests.servers.databases import postgres_server

        return self.enter_context(postgres_server())

    @cached_property
    def _mysql(self) -> Any:
        from fileloop_assets_tests.servers.databases import mariadb_server

        return self.enter_context(mariadb_server())


def answer_in(url: str, table: str) -> Answer:
    return total(map(fingerprint, _batches(url, f"SELECT * FROM {table}")))


def discard(url: str) -> None:
    """Drop a server's database, so that its upkeep does not slow the next contender."""
    if url.startswith(("postgresql://", "mysql://")):
        server, _, name = url.rpartition("/")
        other = "postgres" if url.startswith("postgresql") else "mysql"
        with _connect(f"{server}/{other}") as connection:
            connection.exec_driver_sql(f"DROP DATABASE {name}")


def _connect(url: str) -> sqlalchemy.Connection:
    scheme, _, rest = url.partition("://")
    driver = {"postgresql": "psycopg2", "mysql": "pymysql"}[scheme]
    return sqlalchemy.create_engine(
        f"{scheme}+{driver}://{rest}", poolclass=sqlalchemy.NullPool, isolation_level="AUTOCOMMIT"
    ).connect()


def _batches(url: str, query: str) -> Iterator[pl.DataFrame]:
    scheme, _, path = url.partition(":///")
    if scheme == "duckdb":
        with duckdb.connect(path, read_only=True) as database:
            yield from map(pl.DataFrame, database.sql(query).to_arrow_reader(_BATCH))
    elif url.startswith("postgresql://"):
        with adbc_driver_postgresql.dbapi.connect(url) as server, server.cursor() as cursor:
            cursor.execute(query)
            yield from map(pl.DataFrame, cursor.fetch_record_batch())
    elif scheme == "sqlite" or url.startswith("mysql://"):
        with closing(sqlite3.connect(path) if scheme == "sqlite" else _connect(url)) as connection:
            yield from pl.read_database(query, connection, iter_batches=True, batch_size=_BATCH)
    else:
        yield pl.read_csv(url) if url.endswith(".csv") else pl.read_parquet(url)
