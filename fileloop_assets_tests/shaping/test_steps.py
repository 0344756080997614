from datetime import date
from decimal import Decimal

import pytest

from fileloop_assets_tests.shaping.loading import good, load, refusal, workbook

STOCK = "Item;Net Price;qty;day\nnut;1,5;10;31.01.2024\nbolt;1.000,25;9;01.02.2024\n"


def test_the_steps_run_in_their_order(tmp_path):
    loaded = good(
        tmp_path,
        STOCK,
        columns={
            "rename": {"item": "part", "absent": "x"},
            "derive": {"total": '"Net Price" * QTY', "twice": "total * 2"},
            "drop": ["net price", "qty", "day"],
        },
        filter="twice > 100 AND day >= '2024-02-01'",
        unpivot={"index": "part"},
        pivot={"names_from": "part", "values_from": "value"},
    )
    assert list(loaded.types) == ["name", "bolt"]
    assert loaded.rows == [("total", 9002.25), ("twice", 18004.5)]


@pytest.mark.parametrize(
    ("sql", "values"),
    [
        ("qty / 8", [1.25, 1.125]),
        ("qty > 9", [True, False]),
        ("upper(item) || '!'", ["NUT!", "BOLT!"]),
        ("day + INTERVAL '1 day'", [date(2024, 2, 1), date(2024, 2, 2)]),
        ("'x'", ["x", "x"]),
        ("NULL", [None, None]),
        ("sum(qty)", [19, 19]),
        ("count(*)", [2, 2]),
    ],
)
def test_a_derived_column_is_worked_out_within_each_file(tmp_path, sql, values):
    loaded = good(tmp_path, {"a.csv": STOCK, "b.csv": STOCK}, columns={"derive": {"new": sql}})
    assert loaded.column("new") == values * 2


def test_a_filter_works_whatever_type_a_file_gives_the_column(tmp_path):
    files = {f"{at}.csv": f"k,month\nx,{text}\n" for at, text in enumerate(["01", "10", "", "1.5"])}
    assert good(tmp_path, files, filter="month IN ('01', '10')").column("month") == ["01", "10"]


@pytest.mark.parametrize(
    ("content", "settings", "words"),
    [
        (STOCK, {"filter": "weight > 1"}, 'no column "weight", which filter names'),
        (STOCK, {"filter": "item * 2 > 1"}, '"item" is text'),
        (STOCK, {"filter": "qty"}, "true or false"),
        ("k;v\na;1.200\n", {"filter": "v > 5"}, "read.decimal"),
        (STOCK, {"columns": {"required": "store"}}, '"store", which columns.required'),
        (STOCK, {"columns": {"rename": {"qty": "item"}}}, "columns.rename"),
        (STOCK, {"columns": {"drop": "*"}}, "no column"),
        (STOCK, {"unpivot": {"columns": "20*"}}, "unpivot.columns"),
        (STOCK, {"unpivot": {"index": "item", "names_to": "item"}}, "unpivot.names_to"),
        ("_file,_item\na,b\n", {}, "keeps for itself"),
    ],
)
def test_a_file_that_a_step_cannot_take_is_refused(tmp_path, content, settings, words):
    assert words in refusal(tmp_path, content, **settings)


def test_unpivot_turns_the_columns_that_a_glob_names(tmp_path):
    unpivot = {"columns": "20*", "names_to": "year", "values_to": "sales"}
    loaded = good(tmp_path, "shop,2023,2024\nn,1,\ns,3,4\n", unpivot=unpivot)
    assert loaded.rows == [("n", 2023, 1), ("n", 2024, None), ("s", 2023, 3), ("s", 2024, 4)]


def test_names_that_polars_reads_as_patterns_stay_names(tmp_path):
    content = "*,^a$,a,price [eur]\nx,*,1,2\nx,^a$b,3,2\n"
    pivot = {"index": ["price [eur]"], "names_from": "^a$", "values_from": "a", "aggregate": "sum"}
    loaded = good(tmp_path, content, pivot=pivot, columns={"types": {"price [eur]": "text"}})
    assert (list(loaded.types), loaded.rows) == (["price_[eur]", "*", "^a$b"], [("2", 1, 3)])


def test_sums_are_exact_and_over_the_rows_as_read(tmp_path):
    columns = {"rename": {"net price": "price"}}
    loaded = good(tmp_path, STOCK, sums=("price", "qty"), columns=columns, filter="qty = 9")
    assert loaded.shaped["a.csv"].sums == {"price": Decimal("1001.75"), "qty": 19}
    assert 'row 2 has "nut"' in refusal(tmp_path, STOCK, sums=("item",))
    assert 'no column "weight"' in refusal(tmp_path, STOCK, sums=("weight",))


def test_as_written_keeps_headers_and_values_and_doubts_nothing(tmp_path):
    files = {
        "a.csv": "Net Price ;Day\n1.200; 03/04/2024\n",
        "b.xlsx": workbook(("net price", "day"), (1.5, "1,5")),
    }
    loaded = good(tmp_path, files, target={"url": "all.csv", "as_written": True})
    assert loaded.rows == [("1.200", " 03/04/2024"), ("1.5", "1,5")]
    assert loaded.shaped["a.csv"].headers == {"net_price": "Net Price ", "day": "Day"}


def test_the_outcome_shows_first_rows_and_what_was_decided(tmp_path):
    shaped = load(tmp_path, "Stock\n" + STOCK, preview_rows=1).shaped["a.csv"]
    assert shaped.preview == (("nut", "1,5", "10", "31.01.2024"),)
    assert shaped.decided == {
        "separator": "semicolon",
        "header row": "2",
        "decimal mark": "comma",
        "date order": "dmy",
    }
