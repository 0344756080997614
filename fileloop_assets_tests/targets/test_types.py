"""Columns that are added, retyped and dropped under a living table."""

from datetime import date, datetime
from decimal import Decimal

import pytest

from fileloop_assets.errors import TargetError

KEPT = [
    ("bigint", [2**60, -3], "double", [2.0**60, -3.0]),
    ("date", [date(2026, 1, 2), None], "timestamp", [datetime(2026, 1, 2), None]),
    ("timestamp", [datetime(2026, 1, 2), None], "date", [date(2026, 1, 2), None]),
    ("blank", ["NA", None], "date", [None, None]),
    ("blank", ["NA", None], "text", ["NA", None]),
    ("bigint", [7, None], "text", ["7", None]),
    ("text", ["7", "-1"], "bigint", [7, -1]),
    ("double", [0.1, 2.0], "decimal(9,2)", [Decimal("0.10"), Decimal(2)]),
    ("double", [3.0, None], "bigint", [3, None]),
    ("date", [None, None], "boolean", [None, None]),
]
LOSSY = [
    ("bigint", 2**53 + 1, "double"),
    ("bigint", 2**63 - 1, "double"),
    ("bigint", 1000, "decimal(4,2)"),
    ("double", 2.5, "bigint"),
    ("double", 0.125, "decimal(9,2)"),
    ("text", "007", "bigint"),
    ("text", "abc", "date"),
    ("timestamp", datetime(2026, 1, 2, 3), "date"),
    ("date", date(2026, 1, 2), "bigint"),
]


def test_a_retype_keeps_the_values_that_stay(site):
    names = [f"c{at}" for at in range(len(KEPT))]
    old, before, new, after = (
        dict(zip(names, one, strict=True)) for one in zip(*KEPT, strict=True)
    )
    site.load({"a.csv": before}, old)
    site.load(types=new)
    assert site.target.head(9)[1] == list(zip(*after.values(), ["a.csv"] * 2, strict=True))
    state = site.target.state()
    assert (state.columns, state.fixed, state.outdated) == (new, frozenset(), False)


def test_a_retype_that_would_change_a_value_changes_nothing(site):
    names = [f"c{at}" for at in range(len(LOSSY))]
    old, values, new = (dict(zip(names, one, strict=True)) for one in zip(*LOSSY, strict=True))
    site.load({"a.csv": {name: [value] for name, value in values.items()}}, old)
    before = site.target.state(), site.target.head(9)
    for name in names:
        with pytest.raises(TargetError, match=f'"{name}" cannot become.*columns.types'):
            site.load(types={name: new[name]})
    assert (site.target.state(), site.target.head(9)) == before
    assert [site.target.widens_exactly(name) for name in names[:3]] == [False, False, True]


def test_removed_rows_do_not_stand_in_the_way_of_a_retype(site):
    types = {"t": "text", "x": "double", "b": "bigint"}
    site.load({"a.csv": {"t": ["abc"], "x": [2.5], "b": [7]}, "b.csv": {"x": [1.0]}}, types)
    values = {"t": [date(2026, 1, 2)], "x": [2**62 + 1], "b": [True]}
    site.load({"a.csv": values}, {"t": "date", "x": "bigint", "b": "boolean"})
    assert set(site.rows("t", "x", "b")) == {(date(2026, 1, 2), 2**62 + 1, True), (None, 1, None)}


def test_views_and_indexes_survive_widening_and_rebuilding(site):
    site.load({"a.csv": {"n": [1], "m": [1]}}, {"n": "bigint", "m": "bigint"})
    site.sql(
        "CREATE VIEW doubled AS SELECT n * 2 AS n FROM sales",
        "CREATE VIEW total AS SELECT sum(n) AS n FROM doubled",
        "CREATE UNIQUE INDEX one_n ON sales (n)",
    )
    site.load({"b.csv": {"n": [0.25], "new": ["x"]}}, {"n": "double", "new": "text"})
    site.load({"a.csv": {"n": [1.0]}, "b.csv": {"n": [0.25]}}, {"m": "date"})
    assert site.sql("SELECT n FROM total") == [(2.5,)]
    assert list(site.offer({"c.csv": {"n": [1.0]}})) == ["c.csv"]
    assert site.target.state().columns == {"n": "double", "m": "date", "new": "text"}


def test_an_unused_column_goes_only_if_empty_and_unneeded(site):
    types = dict.fromkeys(["kept", "filled", "viewed", "indexed", "spare"], "bigint")
    site.load({"a.csv": {"filled": [1]}, "b.csv": {"spare": [1]}}, types)
    site.sql("CREATE VIEW v AS SELECT viewed FROM sales")
    site.load(remove=[("b.csv", 1)], unused=["filled", "viewed", "spare"])
    site.sql("CREATE INDEX i ON sales (indexed)")
    site.load(unused=["indexed"])
    assert site.target.head(0)[0] == ["kept", "filled", "viewed", "indexed", "_file"]
    assert site.sql("SELECT * FROM v") == [(None,)]


def test_postgres_views_come_back_with_everything_that_hung_on_them(new_site):
    site = new_site("postgresql")
    role = f"reader_{site.url.rpartition('_')[2]}"
    site.load({"a.csv": {"n": [1]}}, {"n": "bigint"})
    site.sql(
        f"CREATE ROLE {role}",
        f"GRANT SELECT ON sales TO {role}",
        'CREATE VIEW "100% v" WITH (security_barrier) AS SELECT n FROM sales WHERE n > 0',
        'CREATE MATERIALIZED VIEW m AS SELECT v.n FROM "100% v" v, sales',
        "CREATE VIEW private AS SELECT n FROM m",
        "CREATE INDEX by_n ON m (n)",
        f'GRANT SELECT ON "100% v" TO {role} WITH GRANT OPTION',
        "GRANT SELECT (n) ON m TO PUBLIC",
        f"ALTER MATERIALIZED VIEW m OWNER TO {role}",
        "COMMENT ON VIEW private IS 'it''s mine'",
        "COMMENT ON COLUMN m.n IS 'units'",
        f"ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {role}",
    )
    facts = f"""
        SELECT relname, relowner, reloptions, obj_description(c.oid), col_description(c.oid, 1),
            attacl::text, has_table_privilege('{role}', c.oid, 'SELECT'),
            has_table_privilege('{role}', c.oid, 'SELECT WITH GRANT OPTION')
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attname = 'n' ORDER BY 1
    """
    before = site.sql(facts)
    site.load({"b.csv": {"n": [0.5]}}, {"n": "double"})
    assert len(before) == 5
    assert site.sql(facts) == before
    assert site.sql('SELECT sum(n) FROM "100% v"') == [(1.5,)]


def test_a_postgres_view_that_cannot_follow_a_retype_is_named(new_site):
    site = new_site("postgresql")
    site.load({"a.csv": {"n": [1]}}, {"n": "bigint"})
    site.sql("CREATE VIEW bits AS SELECT n & 1 AS odd FROM sales")
    with pytest.raises(TargetError, match="view bits cannot follow"):
        site.load({"b.csv": {"n": [0.5]}}, {"n": "double"})
    assert site.sql("SELECT * FROM bits") == [(1,)]
