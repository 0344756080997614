"""Headers, footers and title cells, each tried on a text file and on a sheet."""

import pytest

from fileloop_assets_tests.shaping.loading import good, refusal

TABLE = "item,qty,price\nnut,1,3.5\nbolt,2,4\n"
ROWS = [("nut", 1, 3.5), ("bolt", 2, 4)]


@pytest.mark.parametrize(
    "titles",
    [
        "Stock report\n",
        "\nStock report,,\n,,\n",
        "Stock report\nPrinted,2024-02-02\n\n",
        "Printed,2024-02-02\n",
        "# Exported: today\n# Source: Leeds\n",
        "Branch:,Leeds,Period:,2024-01\n",
        "Details,Values,\n",
        ",Stock report\n\n",
        "note\n" * 40 + "\n" * 200,
    ],
    ids=lambda text: text[:20],
)
def test_titles_above_the_header_are_passed_over(tmp_path, saved, titles):
    loaded = good(tmp_path, saved(titles + TABLE))
    assert (list(loaded.types), loaded.rows) == (["item", "qty", "price"], ROWS)


@pytest.mark.parametrize(
    ("text", "names", "count"),
    [
        ("Sales\n\nshop,2023,2024\nnorth,5,6\n", ["shop", "2023", "2024"], 1),
        ("shop,1,2,3\nnorth,5,9,6\n", ["shop", "1", "2", "3"], 1),
        (",name,qty\nr1,Ann,tbd\nr2,Bob,5\nr3,Eve,6\n", ["column_a", "name", "qty"], 3),
        (",name\nr1,Ann\nr2,Bob\n", ["column_a", "name"], 2),
        ("Staff\nname,city\nAnn,Leeds\nBob,York\n", ["name", "city"], 2),
        ("item,qty\nnut,tbd\nbolt,2\npin,3\n", ["item", "qty"], 3),
        ("item,qty\n\nnut,1\nbolt,2\n", ["item", "qty"], 2),
        ("key,value\ncurrency,EUR\nrent,2\nstaff,3\n", ["key", "value"], 3),
        ("name\nAnn\nBob\n", ["name"], 2),
        ("#,C#,C++,*,^a$\n1,2,3,4,5\n", ["#", "c#", "c++", "*", "^a$"], 1),
    ],
)
def test_an_unusual_header_is_found_and_no_row_is_lost(tmp_path, saved, text, names, count):
    loaded = good(tmp_path, saved(text))
    assert (list(loaded.types), len(loaded.rows)) == (names, count)


@pytest.mark.parametrize(
    ("text", "setting"),
    [
        ("nut,1\nbolt,2\n", "read.column_names"),
        ("nut,2024-01-31\nbolt,2024-02-01\n", "read.column_names"),
        ("item,weight\n,kg\nnut,1\nbolt,2\n", "[1, 2]"),
        ("item,weight\nname,(kg)\nnut,1\n", "[1, 2]"),
        ("item,sales,,\n,q1,q2,q3\nnut,1,2,3\n", "read.header_row"),
        ("branch,Leeds\nunit,EUR\n\nitem,qty\nnut,1\n", "read.header_row"),
        ("item,qty\nnut,1\nbolt,2\n\nshop,staff,rent\nnorth,1,2\n", "read.range"),
        ("Staff list\n\nname\nAnn\n", "read.header_row"),
    ],
)
def test_a_header_in_doubt_is_refused(tmp_path, saved, text, setting):
    assert setting in refusal(tmp_path, saved(text))


@pytest.mark.parametrize(
    ("text", "read", "names"),
    [
        ("x\nitem,Sales,\n,Q1,Q2\n", {"header_row": [2, 3]}, ["item", "sales_q1", "sales_q2"]),
        ("item,qty,price\n,pcs,EUR\n", {"header_row": 1, "data_row": 3}, ["item", "qty", "price"]),
        ("", {"column_names": ["a", "B", "c"]}, ["a", "b", "c"]),
        ("A,B,C\n", {"column_names": ["a", "b", "c"]}, ["a", "b", "c"]),
        ("x,x,x\n", {"column_names": ["a", "b", "c"], "header_row": 1}, ["a", "b", "c"]),
    ],
)
def test_settings_say_where_the_header_is(tmp_path, saved, text, read, names):
    loaded = good(tmp_path, saved(text + "nut,1,3.5\nbolt,2,4\n"), read=read)
    assert (list(loaded.types), loaded.rows) == (names, ROWS)


def test_a_range_takes_one_block(tmp_path, saved):
    text = "other,table,here,too\nx,item,qty,y\nx,nut,1,y\nx,bolt,2,y\nmore,of,it,below\n"
    assert good(tmp_path, saved(text), read={"range": "B2:C4"}).rows == [("nut", 1), ("bolt", 2)]


@pytest.mark.parametrize(
    ("footer", "count"),
    [("Total,3,7.5", 1), ("合 计,3,", 1), ("Grand total,,7.5\n\nSource: ERP", 2)],
)
def test_a_total_row_is_refused_until_a_setting_says_what_to_do(tmp_path, saved, footer, count):
    content = saved(f"{TABLE}{footer}\n")
    assert f"read.footer_rows to {count}" in refusal(tmp_path, content)
    assert good(tmp_path, content, read={"footer_rows": count}).rows == ROWS
    assert good(tmp_path, content, read={"footer_from": "(?i)total|^合"}).rows == ROWS


def test_a_total_over_subtotals_or_decimal_commas_is_noticed(tmp_path):
    assert "adds up" in refusal(tmp_path, "k;v\na;1.000,5\nb;2,25\nSumme;1.002,75\n")
    assert "adds up" in refusal(tmp_path, "k,v\na,1\nb,2\nSubtotal,3\nc,4\nTotal,7\n")


def test_a_refused_total_points_to_the_subtotals_that_would_stay(tmp_path, saved):
    content = saved("k,v\na,1\nb,2\nSubtotal,3\nc,4\nTotal,7\n")
    assert "Row 4 may be a subtotal" in refusal(tmp_path, content)
    loaded = good(tmp_path, content, read={"footer_rows": 1}, filter="k <> 'Subtotal'")
    assert loaded.column("v") == [1, 2, 4]
    assert "subtotal" not in refusal(tmp_path, saved("k,v\nTotal Care,1\nb,2\nTotal,3\n"))


@pytest.mark.parametrize("read", [{}, {"header_row": 1}])
@pytest.mark.parametrize("rule", ["--,----", "-, ========"])
@pytest.mark.parametrize("rows", [[(1, "Ann"), (2, "Bob")], [("x", "Ann"), ("y", "Bob")], []])
def test_a_line_of_dashes_under_the_header_goes(tmp_path, saved, rows, rule, read):
    text = f"id,name\n{rule}\n" + "".join(f"{key},{name}\n" for key, name in rows)
    assert good(tmp_path, saved(text), read=read).rows == rows


def test_an_underlined_table_may_have_more_lines(tmp_path, saved):
    text = "k,v\n---,---\na,1\nk,v\nb,2\nk,v\n-----,-\nc,4\n---,---\n"
    rows = [("a", 1), ("b", 2), ("c", 4)]
    assert good(tmp_path, saved(text)).rows == rows
    assert "read.footer_rows to 1" in refusal(tmp_path, saved(f"{text}Total,7\n"))
    assert good(tmp_path, saved(f"{text}Total,7\n"), read={"footer_rows": 1}).rows == rows


@pytest.mark.parametrize("row", ["---,Ann", "-,-", "---,"])
def test_dashes_that_may_stand_for_values_stay(tmp_path, saved, row):
    assert len(good(tmp_path, saved(f"id,name\n{row}\nx,Bob\n"), read={"header_row": 1}).rows) == 2


@pytest.mark.parametrize("last", ["pin,3,7.5", "Total Energies,9,1"])
def test_a_last_row_that_only_adds_up_or_only_says_total_is_data(tmp_path, saved, last):
    assert len(good(tmp_path, saved(f"{TABLE}{last}\n")).rows) == 3


def test_row_numbers_that_happen_to_add_up_make_no_total(tmp_path, saved):
    assert len(good(tmp_path, saved("id,name,qty\n1,a,1\n2,b,4\n3,Total Wine,9\n")).rows) == 3


def test_footer_rows_0_loads_a_total(tmp_path, saved):
    assert len(good(tmp_path, saved(TABLE + "Total,3,7.5\n"), read={"footer_rows": 0}).rows) == 3


@pytest.mark.parametrize("last", ["pin,5,1", "pin,,1", "pin,tbd,1"])
def test_footer_rows_refuses_to_drop_data(tmp_path, saved, last):
    assert "overrides" in refusal(tmp_path, saved(f"{TABLE}{last}\n"), read={"footer_rows": 1})


def test_footer_from_refuses_to_drop_data(tmp_path, saved):
    content = saved(TABLE + "Total Energies,9,1\npin,5,1\n")
    assert "read.footer_from" in refusal(tmp_path, content, read={"footer_from": "^Total"})


def test_a_trailer_is_taken_off_and_must_be_there(tmp_path, saved):
    loaded = good(tmp_path, saved(TABLE + "END,2\n\n"), read={"trailer": r"^END,\d+$"})
    assert (loaded.rows, loaded.shaped["a.csv"].trailer) == (ROWS, "END,2")
    assert "read.trailer" in refusal(tmp_path, saved(TABLE), read={"trailer": "^END"})


def test_title_cells_and_the_path_become_columns(tmp_path, saved):
    content = saved("Branch:,Leeds\nUnit： kEUR\nReport for 2024-03\n\n" + TABLE)
    cells = {
        "branch": "B1",
        "again": "branch",
        "unit": "Unit",
        "period": {"cell": "A3", "pattern": r"(\d{4}-\d\d)"},
    }
    columns = {"from_cells": cells, "from_path": r"(?P<Region>\w+)/"}
    loaded = good(tmp_path, {"north/a.csv": content}, columns=columns)
    labels = {
        "region": "north",
        "branch": "Leeds",
        "again": "Leeds",
        "unit": "kEUR",
        "period": "2024-03",
    }
    assert loaded.shaped["north/a.csv"].labels == labels
    assert loaded.rows == [(*row, *labels.values()) for row in ROWS]


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"from_cells": {"branch": "Z1"}}, "columns.from_cells.branch"),
        ({"from_cells": {"branch": "Office"}}, '"Office"'),
        ({"from_cells": {"branch": {"cell": "A1", "pattern": r"\d"}}}, "pattern"),
        ({"from_path": r"(?P<month>\d+)"}, "columns.from_path"),
        ({"from_path": "(?P<item>a)"}, "columns.rename"),
    ],
)
def test_a_label_that_is_missing_or_taken_refuses_the_file(tmp_path, saved, columns, words):
    assert words in refusal(tmp_path, saved("Stock\n" + TABLE), columns=columns)
