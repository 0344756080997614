"""`target.key`: one row for each key, from the newest file."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fileloop_assets.errors import TargetError
from fileloop_assets_tests.targets.tables import history_row

TYPES = {"k": "text", "n": "bigint"}


def rows(**values):
    return {"k": list(values), "n": list(values.values())}


def test_the_newest_file_wins_and_its_retraction_brings_back_the_next(site):
    site.configure(key="k")
    site.load({"mid": rows(a=2, b=2)}, TYPES, day=2)
    site.load({"new": rows(a=3, A=3)}, day=3)
    site.load({"old": rows(a=1, b=1, c=1)}, day=1)
    assert dict(site.rows("k", "n")) == {"a": 3, "A": 3, "b": 2, "c": 1}
    assert site.target.count_rows() == {"old": 3, "mid": 2, "new": 2}
    site.load(remove=[("new", 1)])
    assert dict(site.rows("k", "n")) == {"a": 2, "b": 2, "c": 1}
    site.load(history=[history_row("old", day=9)])
    assert dict(site.rows("k", "n")) == {"a": 1, "b": 1, "c": 1}


def test_blank_and_repeated_keys_reject_their_files(site):
    site.configure(key="k")
    halves = {"k": ["x", "y", "y"], "n": [1, 2, 3]}
    files = {"good": rows(x=1), "twice": halves, "blank": {"k": [None]}, "none": {"n": [1]}}
    reasons = site.offer(files, TYPES, together=False)
    assert sorted(reasons) == ["blank", "none", "twice"]
    assert 'the key k "y"' in reasons["twice"]
    assert all("target.key" in reason for reason in reasons.values())
    assert not site.target.state().has_table


def test_a_key_can_be_set_changed_and_removed_on_a_filled_table(site):
    site.load({"a": rows(x=1, y=2), "b": rows(x=2, z=3)}, TYPES)
    everything = site.rows("k", "n")
    for key, expected in [
        (["k"], [("x", 2), ("y", 2), ("z", 3)]),
        (["n"], [("x", 1), ("x", 2), ("z", 3)]),
        ([], everything),
    ]:
        assert site.configure(key=key).target.state().outdated
        site.load()
        assert (site.rows("k", "n"), site.target.state().outdated) == (expected, False)
    site.sql("CREATE TABLE sales_outranked (mine int)")
    with pytest.raises(TargetError, match="someone else's"):
        site.configure(key="k").load()


@pytest.mark.parametrize("key", ["k", "n", "absent"])
def test_a_key_that_loaded_rows_break_changes_nothing(site, key):
    site.load({"a.csv": {"k": ["x", "x"], "n": [1, None]}}, TYPES)
    with pytest.raises(TargetError, match=r"target\.key does not suit.*a\.csv"):
        site.configure(key=key).load()
    assert len(site.rows("k")) == 2
    assert not site.configure().target.state().outdated


def test_outranked_rows_follow_new_columns_and_types(site):
    site.configure(key="k")
    site.load({"a": {"k": [1], "n": [2**53 + 1]}}, {"k": "bigint", "n": "bigint"})
    site.load({"b": {"k": [1], "n": [1], "new": ["x"]}}, {"new": "text"})
    assert not site.target.widens_exactly("n")
    site.load(types={"k": "text"}, remove=[("b", 1)], unused=["new"])
    assert site.target.head(9)[1] == [("1", 2**53 + 1, "a")]


def test_a_key_works_over_a_users_primary_key_defaults_and_rows(site):
    site.sql(
        "CREATE TABLE sales (k varchar(9) PRIMARY KEY, n integer CHECK (n > 0), "
        "note varchar(9) NOT NULL DEFAULT 'none')",
        "INSERT INTO sales VALUES ('x', 9, 'mine')",
    )
    site.configure(key="k").load({"a": rows(x=1, y=1)})
    assert list(site.offer({"b": rows(y=2), "c": rows(x=-1)})) == ["c"]
    site.load({"b": rows(y=2)})
    assert site.rows("k", "n", "note") == [("x", 1, "none"), ("y", 2, "none")]
    site.load(remove=[("a", 1)])
    assert site.rows("k", "n", "note") == [("x", 9, "mine"), ("y", 2, "none")]


def test_a_dropped_table_takes_its_outranked_rows_with_it(site):
    site.configure(key="k").load({"a": rows(x=1), "b": rows(x=2)}, TYPES)
    site.sql("DROP TABLE sales")
    assert site.target.count_rows() == {}
    site.load({"b": rows(x=2.5)}, {"n": "double"})
    assert (site.target.count_rows(), site.rows("n")) == ({"b": 1}, [(2.5,)])


def test_rows_are_not_rounded_on_their_way_into_a_column_that_the_user_widened(new_site):
    site = new_site("postgresql").configure(key="k")
    site.load({"a": rows(x=1), "b": rows(x=2)}, TYPES)
    site.sql("ALTER TABLE sales ALTER n TYPE real")
    site.load({"c": rows(y=0.5)}, remove=[("b", 1)])
    assert site.rows("k", "n") == [("x", 1), ("y", 0.5)]


FILES = st.sampled_from(["a", "B", "c"])
STEPS = st.one_of(
    st.tuples(
        st.just("load"), FILES, st.integers(0, 2), st.sets(st.sampled_from("xyX"), min_size=1)
    ),
    st.tuples(st.just("load"), FILES, st.integers(0, 2), st.just({"x", "y"})),
    st.tuples(st.sampled_from(["retract", "touch"]), FILES, st.integers(0, 2), st.none()),
    st.tuples(st.sampled_from(["key", "append"]), st.none(), st.none(), st.none()),
)


@pytest.mark.parametrize("kind", ["duckdb", "sqlite", "postgresql", "mysql"])
@settings(max_examples=3)
@given(steps=st.lists(STEPS, min_size=8, max_size=8))
def test_after_any_steps_the_table_equals_a_plain_model(new_site, kind, steps):
    site, loaded, on = new_site(kind), {}, {"key": True, "append": False}
    for number, (action, file, day, keys) in enumerate(steps, 1):
        if action in on:
            on[action] = not on[action]
        site.configure("append" if on["append"] else "replace", key=["k"] * on["key"])
        held = [version for version in loaded if version[0] == file]
        gone = held[-1:] if action == "retract" or (action == "load" and not on["append"]) else []
        for version in gone:
            del loaded[version]
        if action == "load":
            loaded[file, number] = day, keys
            values = rows(**dict.fromkeys(keys, number))
            site.load({(file, number): values}, TYPES, day=day, remove=gone)
        elif action == "touch" and held:
            loaded[held[0]] = day, loaded[held[0]][1]
            site.load(history=[history_row(*held[0], day=day)])
        else:
            site.load(types=TYPES, remove=gone)
        ranked = sorted((day, *version, keys) for version, (day, keys) in loaded.items())
        expected = [(key, version) for _, _, version, keys in ranked for key in keys]
        assert sorted(site.rows("k", "n")) == sorted(
            dict(expected).items() if on["key"] else expected
        )
