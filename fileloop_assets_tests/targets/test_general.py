"""The path for other databases: run against PostgreSQL, and compiled for SQL Server and Oracle."""

import re
from dataclasses import replace
from datetime import time

import pytest
from sqlalchemy.dialects import mssql, oracle

from fileloop_assets.targets.dialects import general
from fileloop_assets_tests.targets.tables import Site, history_row
from fileloop_assets_tests.targets.test_contract import EVERY_TYPE

TYPES = {f"a_{kind}": kind for kind in EVERY_TYPE}


def test_a_life_of_loads_runs_through_sqlalchemy_alone(new_site):
    site = new_site("postgresql")
    site.url = site.url.replace("postgresql:", "postgresql+psycopg2:")

    def configure(**settings):
        site.target = replace(site.configure(**settings).target, connect=general.connect)

    configure()
    values = {f"a_{kind}": cells for kind, cells in EVERY_TYPE.items()} | {"a_text": ["007"] * 3}
    odd = {"k": "text", "100%: ?": "bigint"}
    site.load({"a": values | {"k": list("xyz"), "100%: ?": [1, 2, 3]}}, TYPES | odd)
    assert [row[:-3] for row in site.target.head(3)[1]] == list(zip(*values.values(), strict=True))
    assert site.target.history() == [history_row("a")]
    assert list(site.offer({"long": {"k": ["x" * 4001]}})) == ["long"]
    configure(key="k", on_change="append")
    site.load({("a", 2): {"k": ["x"], "100%: ?": [0.5]}}, {"100%: ?": "double"})
    assert site.rows("k", "_version") == [("x", 2), ("y", 1), ("z", 1)]
    configure()
    site.load(remove=[("a", 1)])
    state = site.target.state()
    assert (state.columns["100%: ?"], state.fixed, state.outdated) == ("double", frozenset(), False)
    tables = site.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1")
    assert tables == [("_fileloop",), ("sales",), ("sales_files",)]


class Compiling(general.General):
    """Compiles each statement for its dialect. Every query finds nothing."""

    def __init__(self, place, dialect):
        super().__init__(place, dialect)
        self.statements, self.tables = [], {}
        self.connection = self

    def execute(self, statement, parameters=None):
        self.statements.append(" ".join(str(statement.compile(dialect=self._dialect)).split()))
        return []

    def close(self):
        pass

    commit = rollback = close

    def create(self, table, columns):
        super().create(table, columns)
        self.tables[table] = list(columns)

    def describe(self, table):
        return self.tables.get(table)

    def indexes(self, table):
        return ["fileloop_key_old"]


def compiled(folder, dialect):
    site = Site(folder, "sqlite:///unused.db")
    change = site.change({"a": {"k": ["x"], "a_time": [time(1)]}}, TYPES | {"k": "text"})
    target = site.configure(key="k", on_change="append").target
    db = Compiling(replace(target.place, schema="mart"), dialect)
    assert replace(target, connect=lambda place, write: db).commit(change) == {}
    db.add_columns("sales", [db.column("order", "bigint")])
    db.retype("sales", db.column("n", "bigint"), db.column("n", "double"), blank=False)
    text = "\n".join(db.statements)
    assert not re.search(r"LIMIT|TEMPORARY|IF (NOT )?EXISTS|SAVEPOINT|\) AS \w+ |\0|::", text)
    return text


@pytest.mark.parametrize(
    ("dialect", "expected"),
    [
        (
            mssql.dialect(),
            [
                "CREATE TABLE mart.sales (a_boolean BIT, a_bigint BIGINT, "
                "a_double DOUBLE PRECISION, [a_decimal(38,10)] NUMERIC(38, 10),",
                "a_date DATE, a_time TIME(6), a_timestamp DATETIME2(6), "
                "a_timestamptz DATETIMEOFFSET(6),",
                "_file NVARCHAR(800) COLLATE Latin1_General_100_BIN2, _version BIGINT)",
                "([file] NVARCHAR(800) COLLATE",
                "details NVARCHAR(max))",
                "SELECT TOP __[POSTCOMPILE_param_1] 1 FROM mart.sales_files WHERE",
                "DROP INDEX fileloop_key_old ON mart.sales",
                "ALTER TABLE mart.sales ADD [order] BIGINT",
                "ALTER TABLE mart.sales ALTER COLUMN n DOUBLE PRECISION",
            ],
        ),
        (
            oracle.dialect(),
            [
                'CREATE TABLE "MART"."SALES" ("A_BOOLEAN" SMALLINT, "A_BIGINT" NUMBER(19), '
                '"A_DOUBLE" BINARY_DOUBLE,',
                '"A_TIMESTAMP" TIMESTAMP, "A_TIMESTAMPTZ" TIMESTAMP WITH TIME ZONE,',
                '"_file" VARCHAR2(800 CHAR), "_version" NUMBER(19))',
                '("FILE", "VERSION", "STATE", "ROWS", "REASON", "size",',
                'SELECT 1 FROM "MART"."SALES_FILES" WHERE 1 = 1 FETCH FIRST',
                "DROP INDEX mart.fileloop_key_old",
                'ALTER TABLE "MART"."SALES" ADD "order" NUMBER(19)',
                'ALTER TABLE "MART"."SALES" MODIFY ("N" BINARY_DOUBLE)',
            ],
        ),
    ],
    ids=["mssql", "oracle"],
)
def test_statements_compile_in_the_dialects_own_words(tmp_path, dialect, expected):
    text = compiled(tmp_path, dialect)
    assert [part for part in expected if part not in text] == []
