"""Titles, totals and notes as exports and reports have them, beside data that only looks so."""

import pytest

from fileloop_assets_tests.shaping.loading import good, refusal, workbook

TABLE = "item,qty\nnut,1\nbolt,2\npin,4\n"
ROWS = [("nut", 1), ("bolt", 2), ("pin", 4)]


@pytest.mark.parametrize(
    "titles",
    [
        "Branch,Leeds\n",
        "Branch,Leeds\nPeriod,2024-01\n",
        "Account,12345678\n\n",
        "Sales report, January 2024\n",
        "Generated on Jan 5, 2024\n",
        "单位：北京,期间：2024-01\n",
    ],
)
def test_a_title_as_wide_as_the_table_is_passed_over(tmp_path, saved, titles):
    loaded = good(tmp_path, saved(titles + TABLE))
    assert (list(loaded.types), loaded.rows) == (["item", "qty"], ROWS)


@pytest.mark.parametrize(
    ("text", "names", "count"),
    [
        ("Exported by,Bob\n\nname,city\nAnn,Leeds\nEve,York\n", ["name", "city"], 2),
        ("My list\nqty\n1\n2\n", ["qty"], 2),
        ("Statement\ndate,text,amount\n", ["date", "text", "amount"], 0),
        ("Sales\nrep,territory\nAnn,North\n", ["rep", "territory"], 1),
        ("month,output\nJan,no sales\nFeb,3\nMar,4\n", ["month", "output"], 3),
        ("branch,sales\nLeeds,stock\nYork,3\nHull,4\n", ["branch", "sales"], 3),
        ("department,manager\nSales,Customer team\nHR,Bob\n", ["department", "manager"], 2),
        ("account,parent\nSales,Revenue\nRent,Costs\n", ["account", "parent"], 2),
        ("Account,Parent\nSales,Revenue\nRent,Costs\n", ["account", "parent"], 2),
        ("Report,Group\nSales,Revenue\nRent,Costs\n", ["report", "group"], 2),
        ("store,owner\nCity,Team\nEast,Bob\n", ["store", "owner"], 2),
        ("部门,类别\n产品,收入\n财务,支出\n", ["部门", "类别"], 2),
        ("test,low,high\nLead,<0.5,n.d.\nIron,3,5\nZinc,4,6\n", ["test", "low", "high"], 3),
        ("余额表\n单位：甲,,1月\n科目,借方,贷方\n现金,5,\n银行,,3\n", ["科目", "借方", "贷方"], 2),
        ("field,type\ndate,date\namount,number\nname,text\n", ["field", "type"], 3),
        ("item,qty,price\nnut,2000,1999\nbolt,3,4\npin,5,6\n", ["item", "qty", "price"], 3),
    ],
)
def test_words_tell_a_title_from_a_header_and_no_row_is_lost(tmp_path, saved, text, names, count):
    loaded = good(tmp_path, saved(text))
    assert (list(loaded.types), len(loaded.rows)) == (names, count)


@pytest.mark.parametrize(
    ("text", "setting"),
    [
        ("Acme, Inc.\n" + TABLE, "read.header_row"),
        ("Branch,Leeds\nfruit,crates\nfig,1\npear,2\n", "read.header_row"),
        ("Branch,Leeds\nname,city\nAnn,Leeds\nEve,York\n", "read.header_row"),
        ("Branch,Leeds\nitem,weight\nnut,5 kg\nbolt,2 kg\n", "read.header_row"),
        (
            "day,q1\nStart,Your age?\n{start},{qid1}\n2024-01-31,31\n2024-02-01,45\n",
            "read.data_row",
        ),
        ("Branch,Leeds\nitem,qty\nnut,tbd\n", "read.header_row"),
        ("name\nSmith, John\nDoe, Jane\n", "read.separator"),
        ("Address\n1 High St, Leeds\n2 Low Rd, York\n", "read.separator"),
        ("name,city,,,\na,b,c,d,e\nf,g,h,i,j\n", "read.header_row"),
        ("ann@example.com,Ann\nbob@example.com,Bob\n", "read.column_names"),
        ("item,net,gross\ntext,EUR,EUR\nnut,1,2\nbolt,3,4\n", "[1, 2]"),
        ("day,heat\n,degC\n2024-01-01,1\n2024-01-02,2\n", "[1, 2]"),
        ("item,sales,cost\n,2024,2024\nnut,1,2\nbolt,5,6\n", "[1, 2]"),
        ("name,city\n--,--\nAnn,Leeds\nBob,York\n", "read.data_row"),
    ],
)
def test_a_header_in_doubt_is_refused(tmp_path, saved, text, setting):
    assert setting in refusal(tmp_path, saved(text))


@pytest.mark.parametrize(
    "content", ['"a,b"\n"1,2"\n', workbook(["a;b"], ["1;2"])], ids=["text", "sheet"]
)
def test_lines_that_were_saved_unsplit_are_refused(tmp_path, content):
    assert "single cell" in refusal(tmp_path, content)


def test_names_merged_over_two_rows_are_one_header(tmp_path, saved):
    assert good(tmp_path, saved("item,qty\n" + TABLE)).rows == ROWS


@pytest.mark.parametrize(
    ("footer", "count"),
    [
        ("Total,7\nAverage,2.33", 2),
        ("Total,7\nRows,3", 2),
        (",7", 1),
        ("汇总,7", 1),
        ("Endsumme,7", 1),
        ("GRAND_TOTAL,7", 1),
        ("*,7", 1),
        ("Result,7", 1),
        ("Total: 7,", 1),
        ("(3 rows affected),", 1),
        ("共3条记录,", 1),
        ("No filters applied,", 1),
        (",Page 1 of 1", 1),
        ("Source: ONS,", 1),
        ("\nFigures are not final,\nAsk the office,", 2),
        ("\nNotes:,\nprovisional,", 2),
        ("制表人：张三,审核：李四", 1),
    ],
)
def test_totals_and_notes_never_load_as_rows_unasked(tmp_path, saved, footer, count):
    content = saved(f"{TABLE}{footer}\n")
    assert f"read.footer_rows to {count}" in refusal(tmp_path, content)
    assert good(tmp_path, content, read={"footer_rows": count}).rows == ROWS
    assert len(good(tmp_path, content, read={"footer_rows": 0}).rows) == 3 + count


@pytest.mark.parametrize(
    "rows",
    [
        "a,5元\nb,7元\n合计,12元",
        "a,R$ 5\nb,R$ -\nTotal,R$ 5",
        "a,1\nb,2\n*,3\nc,4\n**,7",
        "a,5\nb,-5\nTotal,0",
        "a,100\nb,200\nc,301\nTotal,600",
        "a,EUR 1.50\nTotal,EUR 1.50",
    ],
)
def test_a_total_may_be_zero_or_rounded_or_have_a_currency(tmp_path, saved, rows):
    assert "adds up" in refusal(tmp_path, saved(f"item,amount\n{rows}\n"))


@pytest.mark.parametrize("last", ["Printed circuit board,", "Created by,", "Notes:,", ",8"])
def test_a_last_row_with_a_blank_is_data(tmp_path, saved, last):
    assert len(good(tmp_path, saved(f"{TABLE}{last}\n")).rows) == 4


@pytest.mark.parametrize(
    ("title", "labels", "values"),
    [
        ("Branch: New York   Period: May", ["Branch", "Period"], ("New York", "May")),
        ("单 位：北京 期间：5月", ["单位", "期间"], ("北京", "5月")),
    ],
)
def test_one_title_cell_may_hold_several_labels(tmp_path, saved, title, labels, values):
    columns = {"from_cells": dict(zip("ab", labels, strict=True))}
    assert good(tmp_path, saved(f"{title}\n{TABLE}"), columns=columns).rows[0][2:] == values


@pytest.mark.parametrize("stamp", ["Printed by,Bob,", "Generated:,2024-01-31,", "Record count,2,"])
def test_a_label_and_its_value_below_a_wider_table_are_a_note(tmp_path, saved, stamp):
    content = saved(f"item,qty,price\nnut,1,2\nbolt,2,3\n\n{stamp}\n")
    assert "read.footer_rows to 1" in refusal(tmp_path, content)
    assert len(good(tmp_path, content, read={"footer_rows": 1}).rows) == 2


@pytest.mark.parametrize(
    "text",
    [
        "id\n1\n2\n(2 rows)\n",
        "item,rep,qty\nnut,Ann,1\nbolt,Bob,2\n\n2024-01-31 08:30,,Page 1 of 1\n",
        "item,rep,qty\nnut,Ann,1\nbolt,Bob,2\n【用友】,,第1页/共1页\n",
    ],
)
def test_a_page_number_or_a_count_of_rows_is_a_note(tmp_path, saved, text):
    assert "read.footer_rows to 1" in refusal(tmp_path, saved(text))
    assert len(good(tmp_path, saved(text), read={"footer_rows": 1}).rows) == 2


def test_a_column_of_page_numbers_is_data(tmp_path, saved):
    assert len(good(tmp_path, saved("word,see,at\nnut,bolt,page 1\npin,,page 2\n")).rows) == 2


def test_a_key_and_its_value_below_a_blank_row_are_data(tmp_path, saved):
    assert len(good(tmp_path, saved("key,value\nrent,1\ntax,2\n\nPrepared by,Bob\n")).rows) == 3


def test_the_next_label_is_not_the_value_of_a_blank_one(tmp_path, saved):
    content = saved("Branch:,,Period: May\nitem,qty,price,tax\nnut,1,2,3\n")
    columns = {"from_cells": {"branch": "Branch"}}
    assert "blank or missing" in refusal(tmp_path, content, columns=columns)


@pytest.mark.parametrize("ending", ["\ufeffitem,qty\npin,4\n", "pin,4\n\x1a", "pin,4\r\n\x1a\r\n"])
def test_the_marks_of_joined_and_old_exports_are_no_rows(tmp_path, ending):
    assert good(tmp_path, {"a.csv": "item,qty\nnut,1\nbolt,2\n" + ending}).rows == ROWS


def test_capitals_that_change_an_amount_are_no_currency(tmp_path):
    declared = {"types": {"qty": "double"}}
    assert good(tmp_path, {"a.csv": "item,qty\nnut,5 CHF\n"}, columns=declared).rows == [("nut", 5)]
    assert "5 MIO" in refusal(tmp_path, {"a.csv": "item,qty\nnut,5 MIO\n"}, columns=declared)


@pytest.mark.parametrize("second", ["shop,sales,\n", "Staff,,\nshop,heads,rent\n"])
def test_a_second_table_far_down_is_refused(tmp_path, saved, second):
    rest = "north,1,2\n" if "rent" in second else "north,1,\n"
    content = saved("item,qty,price\n" + "nut,1,2\n" * 40 + f"\n{second}{rest}")
    assert "second table" in refusal(tmp_path, content)
    assert good(tmp_path, content, read={"range": "A1:C41"}).rows == [("nut", 1, 2)] * 40
    assert len(good(tmp_path, content, read={"header_row": 1}).rows) > 41


def test_a_second_table_below_double_spaced_rows_is_refused(tmp_path, saved):
    text = "item,qty,price\n" + "nut,1,2\n\n" * 40 + "region,sales,cost\nnorth,1,2\n"
    assert "second table" in refusal(tmp_path, saved(text))


@pytest.mark.parametrize("row", ["currency,EUR", "item,qty", "pin,tbd", "Screws,"])
def test_a_blank_row_within_a_table_starts_no_second_one(tmp_path, saved, row):
    loaded = good(tmp_path, saved("item,qty\n" + "nut,1\n" * 40 + f"\n{row}\nbolt,2\n"))
    assert len(loaded.rows) == 41 + (row != "item,qty")
