"""Tables that the user made first."""

from datetime import datetime
from decimal import Decimal

import pytest

from fileloop_assets_tests.targets.tables import OWNER

TABLE = """CREATE TABLE sales ("Net Sales" numeric(10,2), units integer, code varchar(3),
    ratio {real}, "at" {timestamp}, note varchar(9) DEFAULT 'none')"""


def make_table(site):
    timestamp = {"mysql": "datetime", "duckdb": "timestamp_s"}.get(site.kind, "timestamp(0)")
    site.sql(TABLE.format(real="float" if site.kind == "mysql" else "real", timestamp=timestamp))


def test_a_users_table_keeps_its_types_and_gains_what_it_lacks(site):
    make_table(site)
    state = site.target.state()
    types = ["decimal(10,2)", "bigint", "text", "double", "timestamp", "text"]
    names = ["net_sales", "units", "code", "ratio", "at", "note"]
    assert state.columns == dict(zip(names, types, strict=True))
    assert (state.fixed, state.owner) == (set(names), None)
    assert (state.has_table, state.has_rows) == (True, False)
    row = (Decimal("1.50"), 2, "007", 0.5, datetime(2026, 1, 2, 3, 4, 5))
    values = {name: [value] for name, value in zip(names, row, strict=False)}
    site.load({"a.csv": {**values, "new": [1]}}, {"new": "bigint"})
    site.load(types={"units": "double"}, unused=names)
    assert site.target.head(9) == (
        ["Net Sales", *names[1:], "new", "_file"],
        [(*row, "none", 1, "a.csv")],
        1,
    )
    after = site.target.state()
    assert (after.columns, after.fixed) == (state.columns | {"new": "bigint"}, state.fixed)


def test_a_narrow_column_rejects_what_it_would_round_or_cut(site):
    make_table(site)
    files = {
        "good": {"units": [2**31 - 1], "code": ["äöü"], "ratio": [0.1], "net_sales": [1.25]},
        "units": {"units": [2**31]},
        "code": {"code": ["abcd"]},
        "ratio": {"ratio": [16777217.0]},
        "at": {"at": [datetime(2026, 1, 2, 3, 4, 5, 600_000)]},
        "cents": {"net_sales": [1.005]},
        "large": {"net_sales": [1e8]},
    }
    holds = {"duckdb": {"code"}, "sqlite": {"units", "ratio"}}.get(site.kind, set())
    reasons = site.offer(files, {"net_sales": "double"})
    assert reasons.keys() == files.keys() - holds - {"good"}
    assert reasons["cents"].startswith('cents: column "net_sales" holds "1.005", which its type')
    assert site.target.state().token is None


def test_sqlite_decimals_that_are_floats_inside_reject_long_numbers(new_site):
    site = new_site("sqlite")
    site.sql("CREATE TABLE sales (amount decimal(20,2))")
    files = {"long": {"amount": [Decimal("12345678901234567.89")]}, "short": {"amount": [1]}}
    assert list(site.offer(files)) == ["long"]


@pytest.mark.parametrize("together", [True, False])
def test_constraints_reject_all_their_files_in_one_commit(site, together):
    site.sql("CREATE TABLE sales (id integer UNIQUE, n integer NOT NULL CHECK (n > 0))")
    files = {
        "good1": {"id": [1], "n": [1]},
        "twin": {"id": [1], "n": [1]},
        "negative": {"id": [2, 3], "n": [1, -1]},
        "good2": {"id": [2], "n": [1]},
        "lacking": {"id": [5]},
        "zero": {"id": [6], "n": [0]},
    }
    reasons = site.offer(files, together=together)
    assert sorted(reasons) == ["lacking", "negative", "twin", "zero"]
    assert reasons["zero"].startswith("zero: the table refused its rows")
    assert site.sql("SELECT * FROM sales") == []
    site.load({name: files[name] for name in ("good1", "good2")})
    assert site.rows("id") == [(1,), (2,)]


def test_existing_rows_stay_until_cleared(site):
    site.sql("CREATE TABLE sales (n bigint)", "INSERT INTO sales VALUES (9)")
    assert site.target.count_rows() == {None: 1}
    site.load({"a.csv": {"n": [1]}})
    site.sql("INSERT INTO sales VALUES (8, 'unknown.csv')")
    assert site.target.count_rows() == {None: 1, "a.csv": 1, "unknown.csv": 1}
    site.load({"b.csv": {"n": [2]}}, clear=True)
    assert site.rows("n") == [(1,), (2,)]


def test_a_table_that_was_dropped_and_made_again_is_the_users(site):
    site.load({"a.csv": {"n": [1]}}, {"n": "bigint"})
    site.sql("DROP TABLE sales", "CREATE TABLE sales (n bigint, _file varchar(200))")
    state = site.target.state()
    assert (state.fixed, state.owner, state.columns) == ({"n"}, None, {"n": "bigint"})
    site.load({"a.csv": {"n": [1]}, "A.csv": {"n": [2]}})
    site.load(remove=[("a.csv", 1)])
    assert (site.rows("n"), site.target.state().owner) == ([(2,)], OWNER)


def test_a_column_that_the_user_adds_or_retypes_becomes_theirs(new_site):
    site = new_site("postgresql")
    site.load({"a.csv": {"n": [1], "m": [1]}}, {"n": "bigint", "m": "bigint"})
    site.sql("ALTER TABLE sales ALTER n TYPE smallint, ADD id uuid, ADD big numeric")
    assert site.target.state().fixed == {"n", "id", "big"}
    good = {"id": ["0" * 32], "big": [0.1 + 0.2]}
    files = {"b.csv": {"n": [40_000]}, "c.csv": {"id": ["no uuid"]}, "d.csv": good}
    assert sorted(site.offer(files)) == ["b.csv", "c.csv"]
    site.load({"d.csv": good})
    assert site.sql("SELECT max(big) FROM sales") == [(Decimal("0.30000000000000004"),)]


def test_columns_whose_names_meet_are_kept_apart(new_site):
    site = new_site("postgresql")
    site.sql('CREATE TABLE sales ("Net" bigint, net bigint)')
    for _ in range(2):
        site.load({"a.csv": {"net": [1]}})
    assert site.sql('SELECT "Net", net FROM sales') == [(None, 1)]
