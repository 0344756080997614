from collections import defaultdict
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fileloop_assets_tests.shaping.loading import good, load, refusal

HEAD = "shop,metric,value\n"
PIVOT = {"index": ["Shop"], "names_from": "metric", "values_from": "value"}


def combining(how):
    return PIVOT | {"aggregate": how}


def test_each_new_column_is_typed_on_its_own(tmp_path):
    content = HEAD + "n,Staff,7\nn,Opened On,2020-05-06\nn,zip,01067\ns,staff ,n/a\n,STAFF,1\n"
    loaded = good(tmp_path, content, pivot=PIVOT)
    assert loaded.types == {"shop": "text", "staff": "bigint", "opened_on": "date", "zip": "text"}
    assert loaded.rows == [
        ("n", 7, date(2020, 5, 6), "01067"),
        ("s", None, None, None),
        (None, 1, None, None),
    ]


def test_files_with_the_same_keys_are_pivoted_apart(tmp_path):
    files = {"01.csv": HEAD + "n,a,1\n", "02.csv": HEAD + "n,b,2\nn,a,3\n", "03.csv": HEAD}
    loaded = good(tmp_path, files, pivot=PIVOT, columns={"from_path": r"(?P<month>\d+)"})
    assert loaded.rows == [("n", 1, "01", None), ("n", 3, "02", 2)]
    assert [list(one.columns) for one in loaded.shaped.values()] == [
        ["shop", "a", "month"],
        ["shop", "b", "a", "month"],
        ["shop", "month"],
    ]


@pytest.mark.parametrize("how", ["none", "sum", "min", "count", "first"])
def test_a_header_alone_pivots_to_no_rows(tmp_path, how):
    assert good(tmp_path, HEAD, pivot=combining(how)).rows == []


@pytest.mark.parametrize(
    ("how", "both", "blank"),
    [
        ("sum", 10.3, None),
        ("mean", 5.15, None),
        ("min", 0.2, None),
        ("max", 10.1, None),
        ("count", 2, 0),
        ("first", 10.1, None),
        ("last", 0.2, None),
    ],
)
def test_aggregates_pass_over_blanks_and_leave_missing_cells_null(tmp_path, how, both, blank):
    content = HEAD + "n,a,\nn,a,10.1\nn,a,0.2\nn,a,\ns,b,\n"
    rows = good(tmp_path, content, pivot=combining(how)).rows
    assert rows == [("n", both, None), ("s", None, blank)]


def test_sums_are_exact_and_follow_the_files_marks(tmp_path):
    content = "shop;metric;value\nn;a;1.000,1\nn;a;0,134\nn;b;1,2\nn;b;0,034\nn;c;1.200\nn;c;-\n"
    assert good(tmp_path, content, pivot=combining("sum")).rows == [("n", 1000.234, 1.234, 1200)]
    content = HEAD + "n,a,$12345678901234567.89\nn,a,(0.01)\n"
    columns = {"types": {"value": "decimal(20,2)"}}
    loaded = good(tmp_path, content, pivot=combining("sum"), columns=columns)
    assert loaded.rows == [("n", Decimal("12345678901234567.88"))]


def test_max_compares_dates_as_dates(tmp_path):
    content = HEAD + "n,a,31/01/2024\nn,a,01/02/2024\n"
    assert good(tmp_path, content, pivot=combining("max")).rows == [("n", date(2024, 2, 1))]


def test_several_name_and_value_columns_are_joined(tmp_path):
    pivot = {"names_from": ["year", "half"], "values_from": ["qty", "price"]}
    loaded = good(tmp_path, "shop,year,half,qty,price\nn,2024,H1,1,2.5\n", pivot=pivot)
    assert list(loaded.types) == ["shop", "qty_2024_h1", "price_2024_h1"]


def test_rename_drop_and_required_also_see_the_new_names(tmp_path):
    columns = {"rename": {"Umsatz": "sales"}, "drop": "tmp*", "required": ["sales", "metric"]}
    content = HEAD + "n,Umsatz,1\ns,sales,2\nn,tmp1,3\n"
    assert good(tmp_path, content, pivot=PIVOT, columns=columns).rows == [("n", 1), ("s", 2)]


def test_an_empty_index_gives_one_row_a_file(tmp_path):
    files = {"a.csv": "metric,value\nx,1\ny,2\n", "b.csv": "metric,value\nz,3\n"}
    loaded = good(tmp_path, files, pivot={"names_from": "metric", "values_from": "value"})
    assert loaded.rows == [(1, 2, None), (None, None, 3)]


@pytest.mark.parametrize(
    ("content", "settings", "words"),
    [
        (HEAD + "n,Nut,1\ns,nut,5\nn,nut,2\n", {}, 'rows 2 and 4 both give "nut" for shop "n"'),
        (HEAD + "n,a,1\nn,,2\n", {}, 'row 3 is blank in column "metric"'),
        (HEAD + "n,a,1\nn,SHOP,2\n", {}, 'row 3 has "SHOP"'),
        (HEAD + "n,_file,1\n", {}, "keeps for itself"),
        ("shop,kind,value\nn,a,1\n", {}, '"shop", "kind", "value"'),
        (HEAD + "n,a,1\nn,a,tbd\n", {"pivot": combining("sum")}, 'row 3 has "tbd"'),
        (HEAD + "n,a,1\nn,b,2\n", {"limits": {"pivot_columns": 1}}, "limits.pivot_columns"),
        (HEAD + "n,a,1\ns,b,2\n", {"limits": {"pivot_cells": 3}}, "limits.pivot_cells"),
    ],
)
def test_a_file_that_cannot_be_pivoted_is_refused(tmp_path, content, settings, words):
    assert words in refusal(tmp_path, content, **{"pivot": PIVOT} | settings)


@given(
    st.lists(
        st.lists(
            st.tuples(st.sampled_from("ns"), st.sampled_from("abcB"), st.integers(-9, 9)),
            max_size=6,
        ),
        min_size=1,
        max_size=6,
    ),
    st.sampled_from(["none", "sum"]),
)
def test_a_batch_gives_what_each_file_gives_by_a_plain_loop(tmp_path_factory, tables, how):
    files = {
        f"{at}.csv": HEAD + "".join("{},{},{}\n".format(*row) for row in rows)
        for at, rows in enumerate(tables)
    }
    expected, refused = [], []
    for name, rows in zip(files, tables, strict=True):
        lines = defaultdict(lambda: defaultdict(list))
        for shop, metric, value in rows:
            lines[shop][metric.lower()].append(value)
        if how == "none" and sum(map(len, lines.values())) < len(rows):
            refused.append(name)
            continue
        for shop, cells in lines.items():
            expected.append({"shop": shop} | {key: sum(values) for key, values in cells.items()})
    loaded = load(tmp_path_factory.getbasetemp(), files, pivot=combining(how))
    assert list(loaded.refused) == refused
    assert loaded.rows == [tuple(map(row.get, loaded.types)) for row in expected]
