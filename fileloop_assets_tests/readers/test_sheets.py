from datetime import date, datetime, time

import pytest

from fileloop_assets_tests.shaping.loading import good, refusal, workbook

PIVOT = {"index": ["shop"], "names_from": "metric", "values_from": "value"}
LONG = ("shop", "metric", "value")
MONTHS = {
    "Lists": [("code",), ("x",)],
    "2024-01": [LONG, ("north", "sales", 1)],
    "2024-02": [LONG[::-1], (2, "sales", "north"), (3, "cost", "north")],
    "2024-03": [],
}


def test_the_default_is_the_first_visible_sheet_and_the_rest_are_named(tmp_path):
    loaded = good(tmp_path, workbook(hidden=["Lists"], **MONTHS))
    assert loaded.rows == [("north", "sales", 1)]
    assert loaded.notes == (
        'a.csv: only the first sheet was read, not "2024-02". Set read.sheet to choose.',
    )


@pytest.mark.parametrize("sheet", ["2024-*", ["2024-01", "2024-02"]])
def test_each_sheet_is_pivoted_on_its_own(tmp_path, sheet):
    loaded = good(tmp_path, workbook(**MONTHS), read={"sheet": sheet}, pivot=PIVOT)
    assert list(loaded.types) == ["shop", "sales", "_sheet", "cost"]
    assert loaded.rows == [("north", 1, "2024-01", None), ("north", 2, "2024-02", 3)]


def test_a_sheet_name_is_always_text(tmp_path):
    content = workbook(**{"2023": [("a",), (1,)], "2024": [("a",), (2,)]})
    assert good(tmp_path, content, read={"sheet": "*"}).rows == [(1, "2023"), (2, "2024")]


def test_a_missing_sheet_lists_those_present(tmp_path):
    assert '"Lists", "2024-01"' in refusal(tmp_path, workbook(**MONTHS), read={"sheet": "Data"})


def test_a_branch_report_takes_only_settings(tmp_path):
    content = workbook(
        ("Monthly report",),
        ("Branch:", "Leeds", "Period:", date(2024, 3, 1)),
        ("Item", "Sales", None, "Note"),
        (None, "Plan", "Actual"),
        ("nut", 1, 2),
        (None, 3, 4.5, "late"),
        ("Total", "=SUM(B5:B6)", "=SUM(C5:C6)"),
        merged=["A1:F1", "A3:A4", "B3:C3", "D3:E4", "A5:A6", "D6:E6"],
    )
    loaded = good(
        tmp_path,
        content,
        read={"header_row": [3, 4], "footer_rows": 1},
        columns={"from_cells": {"branch": "Branch", "period": "Period"}},
    )
    assert list(loaded.types) == ["item", "sales_plan", "sales_actual", "note", "branch", "period"]
    assert loaded.rows[1] == ("nut", 3, 4.5, "late", "Leeds", date(2024, 3, 1))


def test_a_merged_title_is_no_header(tmp_path):
    content = workbook(("Stock",), ("item", "city"), ("nut", "Leeds"), merged=["A1:B1"])
    assert good(tmp_path, content).rows == [("nut", "Leeds")]


def test_stored_values_keep_their_types(tmp_path):
    row = (True, 2.5e-10, 6.02e23, date(2024, 5, 6), datetime(2024, 5, 6, 8, 30), time(8, 30))
    assert good(tmp_path, workbook("abcdef", row)).rows == [row]


@pytest.mark.parametrize("read", [{}, {"decimal": ","}])
def test_a_stored_number_takes_no_decimal_mark(tmp_path, read):
    content = workbook(("a", "b", "c"), (1.234, "2,5", 1.234), (5, 1.234, "x"))
    assert good(tmp_path, content, read=read).rows == [(1.234, 2.5, "1.234"), (5, 1.234, "x")]


def test_a_stored_number_does_not_settle_a_typed_one(tmp_path):
    assert "read.decimal" in refusal(tmp_path, workbook(("a",), (1.5,), ("1,200",)))


def test_a_date_that_lost_its_format_is_that_date(tmp_path):
    content = workbook(("day",), (date(2024, 5, 6),), (45419,), ("n/a",))
    assert good(tmp_path, content).column("day") == [date(2024, 5, 6), date(2024, 5, 7), None]


def test_an_amount_beside_dates_in_a_long_sheet_stays_an_amount(tmp_path):
    content = workbook(LONG, ("a", "opened", date(2024, 5, 6)), ("a", "sales", 45419))
    assert good(tmp_path, content, pivot=PIVOT).rows == [("a", date(2024, 5, 6), 45419)]


@pytest.mark.parametrize("fault", ["#DIV/0!", "=1+1"])
def test_an_error_cell_refuses_only_in_a_column_that_is_used(tmp_path, fault):
    content = workbook((*LONG, "Margin"), ("north", "sales", 1, fault))
    assert 'sheet "Data": cell D2, in column "margin"' in refusal(tmp_path, content)
    assert good(tmp_path, content, columns={"drop": "margin"}).rows == [("north", "sales", 1)]
    assert good(tmp_path, content, pivot=PIVOT).rows == [("north", 1)]
    assert good(tmp_path, content, read={"error_cells": "blank"}).column("margin") == [None]


def test_a_value_beside_the_table_names_the_range(tmp_path):
    content = workbook(("item", "qty"), ("nut", 1, None, "check"), ("bolt", 2))
    assert "read.range" in refusal(tmp_path, content)
    assert len(good(tmp_path, content, read={"range": "A:B"}).rows) == 2


@pytest.mark.parametrize("label", [None, "Total"])
@pytest.mark.parametrize("notes", [[], [[], ["Source: ERP"]]])
def test_a_sum_with_no_stored_result_counts_as_a_footer_row(tmp_path, label, notes):
    content = workbook(["item", "qty"], ["nut", 1], ["bolt", 2], [label, "=SUM(B2:B3)"], *notes)
    count = 1 + bool(notes)
    assert f"read.footer_rows to {count}" in refusal(tmp_path, content)
    assert good(tmp_path, content, read={"footer_rows": count}).rows == [("nut", 1), ("bolt", 2)]
    assert "no stored result" in refusal(tmp_path, content, read={"footer_rows": 0})


def test_a_running_sum_with_no_stored_result_is_no_total(tmp_path):
    rows = [[name, f"=SUM(B$1:B{at})"] for at, name in enumerate("abc", 1)]
    loaded = good(tmp_path, workbook(["item", "before"], *rows), read={"error_cells": "blank"})
    assert loaded.rows == [("a", None), ("b", None), ("c", None)]
