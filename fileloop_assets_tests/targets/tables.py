"""A stand-in for the loop that drives a target, and a reader that goes past fileloop."""

import sqlite3
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta

import duckdb
import polars as pl
import sqlalchemy as sa

from fileloop_assets.dtypes import dtype_of
from fileloop_assets.records import HistoryRow, VersionId
from fileloop_assets.targets import open_target
from fileloop_assets.targets.base import Change, Owner
from fileloop_assets_tests.pipelines import make_pipeline

OWNER = Owner("sales", "ledger-1", "inbox")
START = datetime(2026, 3, 1, 8, 30, 0, 123456, tzinfo=UTC)


def history_row(file, version=1, state="loaded", day=0, **fields):
    modified = START + timedelta(days=day)
    row = HistoryRow(file, version, state, 1, None, 10, modified, "ab", START, START, True, "{}")
    return row._replace(**fields)


def frame_of(version, values, types):
    series = [pl.Series(name, cells, dtype_of(types[name])) for name, cells in values.items()]
    height = len(series[0])
    own = [pl.Series("_file", [version.file] * height, pl.String)]
    own.append(pl.Series("_version", [version.version] * height, pl.Int64))
    return pl.DataFrame(series + own)


class Site:
    """One database, or one merged file, and the settings of the pipeline that loads it."""

    def __init__(self, folder, url):
        self.folder, self.url = folder, url
        self.kind = url.partition(":")[0]
        self.configure()

    def configure(self, on_change="replace", wait=True, **target):
        target = {"url": self.url, **target}
        pipeline = make_pipeline(self.folder, source={"on_change": on_change}, target=target)
        self.target = open_target(pipeline, wait=wait)
        return self

    def change(self, files=None, types=None, day=0, together=True, **fields):
        """`files` maps a name, or a name and a version, to its values by column."""
        state = self.target.state()
        columns = {**state.columns, **(types or {})}
        files = {
            VersionId(name, 1) if isinstance(name, str) else VersionId(*name): values
            for name, values in (files or {}).items()
        }
        frames = [frame_of(version, values, columns) for version, values in files.items()]
        if together and frames:
            frames = [pl.concat(frames, how="diagonal")]
        history = [history_row(*version, day=day) for version in files]
        gone = [VersionId(*version) for version in fields.pop("remove", ())]
        history += [history_row(*version, state="retracted") for version in gone]
        defaults = {
            "after": state.token,
            "token": uuid.uuid4().hex,
            "owner": OWNER,
            "columns": columns,
            "history": history,
            "remove": [*files, *gone],
            "frames": lambda: iter(frames),
        }
        return Change(**defaults | fields)

    def offer(self, *arguments, **fields):
        """Commit, and return the reasons by file."""
        reasons = self.target.commit(self.change(*arguments, **fields))
        return {version.file: reason for version, reason in reasons.items()}

    def load(self, *arguments, **fields):
        assert self.offer(*arguments, **fields) == {}

    def rows(self, *names):
        columns, rows, _ = self.target.head(100_000)
        picked = [tuple(row[columns.index(name)] for name in names) for row in rows]
        return sorted(picked, key=repr)

    def sql(self, *statements):
        """Run statements as a user would, and return the rows of the last."""
        if self.kind in ("duckdb", "sqlite"):
            path = self.folder / self.url.partition(":///")[2]
            opener = duckdb.connect if self.kind == "duckdb" else sqlite3.connect
            with closing(opener(path)) as connection:
                found = [connection.execute(one).fetchall() for one in statements]
                connection.commit()
                return found[-1]
        with closing(self.connect()) as connection:
            cursor = connection.cursor()
            for statement in statements:
                cursor.execute(statement)
            found = list(cursor.fetchall()) if cursor.description else []
            connection.commit()
            return found

    def connect(self):
        url = sa.make_url(self.url)
        login = {"host": url.host, "port": url.port, "user": url.username, "password": url.password}
        if self.kind == "postgresql":
            import psycopg2

            return psycopg2.connect(dbname=url.database, **login)
        import pymysql

        modes = "ANSI_QUOTES,STRICT_ALL_TABLES"
        return pymysql.connect(database=url.database, sql_mode=modes, ssl_disabled=True, **login)
