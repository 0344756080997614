"""What every database promises of commits, history and state."""

import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest

from fileloop_assets.errors import StateError, TargetError
from fileloop_assets.records import VersionId
from fileloop_assets.targets.base import TargetState
from fileloop_assets_tests.targets.tables import OWNER, frame_of, history_row

N = {"n": "bigint"}
EVERY_TYPE = {
    "boolean": [True, False, None],
    "bigint": [2**63 - 1, -(2**63), 0],
    "double": [0.1 + 0.2, -1.7976931348623157e308, 2.5e-10],
    "decimal(38,10)": [Decimal("1234567890123456789012345678.0123456789"), Decimal("-1e-10"), None],
    "decimal(18,2)": [Decimal("10000.00"), Decimal("-0.50"), Decimal("9999999999999999.99")],
    "decimal(9,0)": [Decimal(100_000_000), Decimal(-1), None],
    "date": [date(1, 1, 1), date(9999, 12, 31), None],
    "time": [time(23, 59, 59, 999999), time(0), None],
    "timestamp": [datetime(2026, 3, 29, 2, 30, 0, 1), datetime(1899, 12, 31), None],
    "timestamptz": [datetime(2040, 10, 25, 0, 30, 0, 999999, UTC), None, None],
    "text": ["007", "'); DROP TABLE sales; -- \\ %s ? :a $1 \\' \n\t", "销售 😀 " * 20_000],
    "blank": ["NA", "", None],
}


def test_every_type_comes_back_exactly(site):
    types = {f"a_{kind}": kind for kind in EVERY_TYPE}
    site.load({"a.csv": {f"a_{kind}": values for kind, values in EVERY_TYPE.items()}}, types)
    names, rows, count = site.target.head(10)
    assert (names, count) == ([*types, "_file"], 3)
    assert rows == list(zip(*EVERY_TYPE.values(), ["a.csv"] * 3, strict=True))
    state = site.target.state()
    assert (state.columns, state.fixed, state.owner) == (types, frozenset(), OWNER)


def test_looking_at_an_unused_target_finds_and_makes_nothing(site):
    assert site.target.state() == TargetState()
    assert site.target.history() == []
    assert site.target.count_rows() == {}
    assert site.target.head(3) == ([], [], 0)
    assert site.target.widens_exactly("n")
    assert list(site.folder.iterdir()) == []


def test_a_correction_replaces_only_its_own_rows(site):
    names = ["a.csv", "A.csv", "á.csv", "a.csv ", "%.csv", "it's.csv"]
    site.load({name: {"n": [1, 2]} for name in names}, N)
    site.load({("a.csv", 2): {"n": [3]}}, remove=[("a.csv", 1), ("%.csv", 1)])
    assert site.target.count_rows() == dict.fromkeys(set(names) - {"%.csv"}, 2) | {"a.csv": 1}
    assert site.target.count_rows(["a.csv", "none.csv"]) == {"a.csv": 1}
    assert site.target.count_rows([]) == {}
    assert site.target.count_rows([*names, *map(str, range(50))]) == site.target.count_rows()


def test_thousands_of_versions_go_in_one_commit(site):
    site.configure(on_change="append")
    site.load({("a", 1): {"n": [1]}, ("a", 2500): {"n": [2]}, "f2400": {"n": [3]}}, N)
    site.load({("a", 9000): {"n": [4]}, ("f7", 2): {"n": [5]}})
    site.load(remove=[one for n in range(1, 2501) for one in (("a", n), (f"f{n}", 1))])
    assert site.rows("n") == [(4,), (5,)]
    assert len(site.target.history()) == 5002


def test_history_is_replaced_by_version_and_needs_no_table(site):
    waiting = [history_row(name, 0, "waiting", hash=None, loaded_at=None) for name in "abc"]
    site.load(history=waiting)
    assert site.target.history() == waiting
    failed = history_row("a", 1, "failed", reason="列 'x'", rows=None, in_source=False)
    site.load(history=[failed._replace(reason="old")], forget=["b"])
    site.load(history=[failed], token="last")
    assert site.target.history() == [failed, waiting[2]]
    assert site.target.state() == TargetState(token="last", owner=OWNER)


def test_a_commit_on_a_stale_token_is_retryable_and_changes_nothing(site):
    late = site.change({"a.csv": {"n": [1]}}, N)
    site.load({"a.csv": {"n": [2]}}, N)
    with pytest.raises(TargetError, match="another run") as caught:
        site.target.commit(late)
    assert caught.value.retryable
    assert site.rows("n") == [(2,)]


@pytest.mark.parametrize("first", [True, False])
def test_a_commit_that_breaks_off_leaves_no_trace(site, first):
    if not first:
        site.load({"a.csv": {"n": [1]}, "b.csv": {"n": [2]}}, N)
    before = site.target.state(), site.target.history(), site.target.head(9)
    types = {"n": "double", "new": "text"}

    def frames():
        yield frame_of(VersionId("a.csv", 1), {"n": [1.5], "new": ["x"]}, types)
        raise StateError("a kept file is damaged")

    with pytest.raises(StateError):
        site.load({"a.csv": {"n": [0.0]}}, types, frames=frames)
    assert (site.target.state(), site.target.history(), site.target.head(9)) == before


def test_append_can_be_turned_on_and_off_on_a_filled_table(site):
    site.load({("a.csv", 3): {"n": [3]}}, N)
    site.configure(on_change="append").load({("a.csv", 4): {"n": [4]}})
    assert site.rows("n", "_version") == [(3, 3), (4, 4)]
    site.configure().load({("a.csv", 5): {"n": [5]}}, remove=[("a.csv", 4)])
    assert site.rows("n", "_version") == [(3, 3), (5, 5)]


def test_types_and_token_outlive_a_dropped_table(site):
    types = {"n": "double", "later": "blank"}
    site.load({"a.csv": {"n": [1.0]}}, types, token="one")
    site.sql("DROP TABLE sales")
    assert site.target.state() == TargetState("one", OWNER, types)
    site.load({"a.csv": {"n": [1.0]}})
    assert site.target.state().columns == types
    assert site.rows("n") == [(1.0,)]


def test_a_lost_history_shows_as_no_token_and_doubles_nothing(site):
    site.load({"a.csv": {"n": [1]}}, N)
    site.sql("DROP TABLE sales_files")
    assert (site.target.state().token, site.target.history()) == (None, [])
    site.load({"a.csv": {"n": [1]}})
    assert site.rows("n") == [(1,)]


@pytest.mark.parametrize("name", ["sales_files", "_fileloop"])
def test_someone_elses_table_is_never_taken_for_ours(site, name):
    change = site.change({"a.csv": {"n": [1]}}, N)
    site.sql(f"CREATE TABLE {name} (x int)", f"INSERT INTO {name} VALUES (1)")
    for call in (site.target.state, lambda: site.target.commit(change)):
        with pytest.raises(TargetError, match=f'"{name}".*someone else'):
            call()
    assert site.sql(f"SELECT * FROM {name}") == [(1,)]


def test_a_view_is_not_a_target(site):
    site.sql("CREATE VIEW sales AS SELECT 1 AS n")
    with pytest.raises(TargetError, match="is a view"):
        site.target.state()


def test_a_newer_format_is_refused_and_left_untouched(site):
    site.load({"a.csv": {"n": [1]}}, N)
    change = site.change({"b.csv": {"n": [2]}})
    site.sql("UPDATE _fileloop SET format = 99, details = 'new'")
    for call in (site.target.state, site.target.history, lambda: site.target.commit(change)):
        with pytest.raises(TargetError, match="newer fileloop") as caught:
            call()
        assert not caught.value.retryable
    assert site.sql("SELECT n, details FROM sales, _fileloop") == [(1, "new")]


def test_tables_of_one_schema_keep_their_own_notes(site):
    schema = f"mart_{uuid.uuid4().hex}" if site.kind == "mysql" else "warehouse"
    site.configure(table=f"{schema}.north").load({"a.csv": {"n": [1]}}, N, token="north")
    site.configure(table=f"{schema}.south").load({"a.csv": {"n": [2]}}, N, token="south")
    assert site.configure(table=f"{schema}.north").target.state().token == "north"
    assert site.configure(table="north").target.state().token is None
    name = {"sqlite": '"{}.north"', "duckdb": "warehouse.{}.north"}.get(site.kind, "{}.north")
    assert site.sql(f"SELECT n FROM {name.format(schema)}") == [(1,)]


def test_any_name_makes_a_column_of_its_own(site):
    long = "销售额" * 30
    names = [long + "a", long + "b", "x" * 70, "select", 'a"b`c]', "100%", "%s", "%(a)s", ":a"]
    names += [
        "?",
        "$1",
        "a.b",
        "*",
        "^a$",
        "é",
        "e",
        "😀",
        "😁",
        "xmin",
        "rowid",
        "db_row_id",
        "a\0",
    ]
    site.configure(table=f'Order\'s "%s" {long}', key=["%s", long + "a"])
    values = {name: [at] for at, name in enumerate(names)}
    site.load({"a.csv": values}, dict.fromkeys(names, "bigint"))
    site.load({"a.csv": values}, dict.fromkeys(names, "double"))
    stored, rows, _ = site.target.head(9)
    assert list(site.target.state().columns) == names
    assert rows == [(*range(len(names)), "a.csv")]
    assert {"select", 'a"b`c]', "100%", ":a", "é"} < set(stored)
    assert len(site.target.history()) == 1


def test_values_that_a_database_cannot_hold_reject_only_their_files(site):
    files = {
        "good.csv": {"t": ["x"], "x": [1.0]},
        "nul.csv": {"t": ["a\0b"]},
        "nan.csv": {"x": [float("nan")]},
        "inf.csv": {"x": [float("inf")]},
    }
    bad = {"postgresql": ["nul.csv"], "mysql": ["inf.csv", "nan.csv"], "sqlite": ["nan.csv"]}
    types = {"t": "text", "x": "double"}
    reasons = site.offer(files, types, together=False)
    assert sorted(reasons) == bad.get(site.kind, [])
    assert all(text.startswith(f'{file}: column "') for file, text in reasons.items())
    assert site.target.state().has_table == (not reasons)
    failed = [history_row(file, 1, "failed", reason="a\0b") for file in reasons]
    site.load({file: files[file] for file in files.keys() - reasons}, types, history=failed)
    assert (("a\0b",) in site.rows("t")) == ("nul.csv" not in reasons)


@pytest.mark.parametrize("kind", ["sqlite", "postgresql", "mysql"])
def test_too_many_columns_reject_the_file_that_brings_them(new_site, kind):
    site = new_site(kind)
    wide = {f"c{at}": [1] for at in range(2001)}
    types = dict.fromkeys([*wide, "n"], "bigint")
    reasons = site.offer({"wide.csv": wide, "slim.csv": {"n": [1]}}, types)
    assert list(reasons) == ["wide.csv"]
    assert "columns.drop" in reasons["wide.csv"]


@pytest.mark.parametrize(("kind", "width"), [("postgresql", 1200), ("mysql", 600)])
def test_a_row_too_big_for_a_page_rejects_its_file(new_site, kind, width):
    site = new_site(kind)
    wide = {f"c{at}": ["twenty characters..."] for at in range(width)}
    types = dict.fromkeys(wide, "text")
    assert list(site.offer({"wide.csv": wide, "slim.csv": {"c0": ["x"]}}, types)) == ["wide.csv"]
    site.load({"slim.csv": {"c0": ["x"]}}, types)
