"""How one file's texts become typed values."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fileloop_assets_tests.shaping.loading import good, load, one_column, refusal

JAN_31 = date(2024, 1, 31)
MORNING = datetime(2024, 1, 31, 8, 30)
INSTANT = MORNING.replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("texts", "kind", "values"),
    [
        (["TRUE", "false", ""], "boolean", [True, False, None]),
        (["1", "-2", "+3", "−4", "１２", "12.0", "1e3"], "bigint", [1, -2, 3, -4, 12, 12, 1000]),
        (["731904826551203987", "NA"], "bigint", [731904826551203987, None]),
        (["1", "n/a", "NULL", "NaN", "-", "2.5"], "double", [1, None, None, None, None, 2.5]),
        ([".5", "2.5e-10", "6.02E+23"], "double", [0.5, 2.5e-10, 6.02e23]),
        (["30.295064899999996", "1.000000000000000056e-01"], "double", [30.295064899999996, 0.1]),
        (["1,234.5", "1,200", "1,23,456"], "double", [1234.5, 1200, 123456]),
        (["1.234,5", "1.200", "1\xa0234,5"], "double", [1234.5, 1200, 1234.5]),
        (["1,234,567", "1,200"], "bigint", [1234567, 1200]),
        (["1'234", "600 123 456"], "bigint", [1234, 600123456]),
        (["0,123", "1,200"], "double", [0.123, 1.2]),
        (["1.200"], "double", [1.2]),
        (["2024-01-31", "2024/1/31", "31/01/2024", "2024-01-31 00:00"], "date", [JAN_31] * 4),
        (["31 Jan 2024", "January 31st, 2024", "31-JAN-24", "2024年1月31日"], "date", [JAN_31] * 4),
        (["31. Januar 2024", "Wed, 31 Jan 2024", "31.1.2024"], "date", [JAN_31] * 3),
        (["1/31/2024", "2/1/2024", "n/a"], "date", [JAN_31, date(2024, 2, 1), None]),
        (["01/01/2024"], "date", [date(2024, 1, 1)]),
        (
            ["8:30", "12:05 AM", "1:00:01.5pm"],
            "time",
            [time(8, 30), time(0, 5), time(13, 0, 1, 500000)],
        ),
        (
            ["2024-01-31T08:30:00", "2024年1月31日 8:30", "1/31/2024 8:30 AM"],
            "timestamp",
            [MORNING] * 3,
        ),
        (["2024-01-31", "2024-01-31 08:30"], "timestamp", [datetime(2024, 1, 31), MORNING]),
        (["2024-01-31T08:30:00Z", "2024-01-31 14:00:00+05:30"], "timestamptz", [INSTANT] * 2),
        (["2024-01-31T05:00-0330", "31 Jan 2024 08:30 UTC"], "timestamptz", [INSTANT] * 2),
        (["NA", "-"], "blank", ["NA", "-"]),
    ],
)
def test_the_narrowest_type_that_loses_nothing_wins(tmp_path, texts, kind, values):
    loaded = good(tmp_path, one_column(*texts))
    assert (loaded.types["v"], loaded.column("v")) == (kind, values)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2024/1/31 下午3:05:00", datetime(2024, 1, 31, 15, 5)),
        ("2024/1/31 上午12:05:00", datetime(2024, 1, 31, 0, 5)),
        ("2024-01-31 上午 8:30", MORNING),
        ("2024. 1. 31. 오후 12:05:00", datetime(2024, 1, 31, 12, 5)),
        ("2024年1月31日 8时30分15秒", MORNING.replace(second=15)),
        ("2024年1月31日下午3時5分", datetime(2024, 1, 31, 15, 5)),
        ("31.01.2024 08:30 Uhr", MORNING),
        ("31. Januar 2024, 8.30 Uhr", MORNING),
        ("31-JAN-24 08.30.00.000000 AM", MORNING),
        ("31-OCT-24 08.30.00.123000000 PM", datetime(2024, 10, 31, 20, 30, 0, 123000)),
        ("31-JAN-24 09.30.00.000000000 AM +01:00", INSTANT),
        ("2024-01-31-08.30.00.000000", MORNING),
        ("31JAN2024:08:30:00", MORNING),
        ("31JAN24:08:30:00.5", MORNING.replace(microsecond=500000)),
        ("31/Jan/2024:03:30:00 -0500", INSTANT),
        ("2024/01/31 9:30:00 AM GMT+1", INSTANT),
        ("2024/01/31 2:00:00 PM GMT+5:30", INSTANT),
        ("January 31, 2024 at 8:30 AM", MORNING),
        ("31/01/2024 8:30:00 p. m.", MORNING.replace(hour=20)),
        ("下午3:05", time(15, 5)),
    ],
)
def test_a_clock_is_read_as_programs_and_countries_write_it(tmp_path, text, value):
    assert good(tmp_path, one_column(text)).column("v") == [value]


@pytest.mark.parametrize(
    "texts",
    [
        ["01067", "20095"],
        ["9400111206214785302917"],
        ["731904826551203987", "2.5"],
        ["12345678901234567.89"],
        ["1e999"],
        ["inf", "1"],
        ["1.10", "x"],
        ["NA", "ZA"],
        ["true", "NA"],
        ["true", "7"],
        ["1.5", "1,5"],
        ["10²"],
        ["+4915112345678"],
        ["600 123 456"],
        ["192.168.100.200"],
        ["1.2.10"],
        ["12E3"],
        ["12%", "$5", "(1)"],
        ["2024-02-30"],
        ["2024-02-30 08:00:00"],
        ["25:30"],
        ["8.30.00"],
        ["10.11.12 10.11.13"],
        ["2024-01-31 10.15.30"],
        ["2024-01-31 10.20.30.100"],
        ["2024-01-31-08.30"],
        ["2024-01-31:08:30"],
        ["2024-01-31 08:30-09:30"],
        ["2024-01-31 下午15:05"],
        ["31-JAN-24 08.30.00.123456789 AM"],
        ["31/01/2024", "01/31/2024"],
        ["2024-01-31", "45000"],
        ["2024-01-31 08:30:00", "2024-01-31 08:30:00Z"],
        ["2024-01-31 08:30:00.1234567"],
    ],
)
def test_anything_else_is_text_as_written(tmp_path, texts):
    loaded = good(tmp_path, one_column(*texts))
    assert (loaded.types["v"], loaded.column("v")) == ("text", texts)


@pytest.mark.parametrize(
    ("content", "read", "value"),
    [
        (one_column("1,200"), {"decimal": "."}, 1200),
        (one_column("1,200"), {"decimal": ","}, 1.2),
        ("k;v\na;1.200\n", {"thousands": "."}, 1200),
        (one_column("03/04/2024"), {"date_order": "mdy"}, date(2024, 3, 4)),
        (one_column("03/04/2024"), {"date_format": "%d/%m/%Y"}, date(2024, 4, 3)),
        (one_column("24/01/31"), {"date_order": "ymd"}, JAN_31),
    ],
)
def test_what_the_file_leaves_open_needs_a_setting(tmp_path, content, read, value):
    reason = refusal(tmp_path, content)
    assert 'row 2 has "' in reason
    assert ("read.date_order" if isinstance(value, date) else "read.decimal") in reason
    assert good(tmp_path, content, read=read).column("v") == [value]
    assert good(tmp_path, content, columns={"types": {"v": "text"}}).types["v"] == "text"


@pytest.mark.parametrize("columns", [{}, {"drop": ["price", "end"]}])
def test_one_column_settles_another_even_if_it_is_dropped(tmp_path, columns):
    content = "qty;start;price;end\n1.200;01/02/2024;3,5;31/03/2024\n"
    assert good(tmp_path, content, columns=columns).rows[0][:2] == (1200, date(2024, 2, 1))


def test_each_file_is_read_in_its_own_way(tmp_path):
    files = {
        "de.csv": "n;day\n1.200;01/02/2024\n2,5;13/02/2024\n",
        "us.csv": "n,day\n1.200,01/02/2024\n2.5,01/13/2024\n",
    }
    assert good(tmp_path, files).rows[::2] == [(1200, date(2024, 2, 1)), (1.2, date(2024, 1, 2))]


@pytest.mark.parametrize(
    ("text", "read"), [("3.5", {"decimal": ","}), ("31/01/2024", {"date_order": "mdy"})]
)
def test_a_file_that_goes_against_a_setting_is_refused(tmp_path, text, read):
    assert "overrides" in refusal(tmp_path, one_column(text), read=read)


def test_a_date_format_takes_only_columns_that_are_all_dates(tmp_path):
    content = "day,id,month\n20240131,20240131,Jan 2024\n20240201,99999999,Feb 2024\n"
    loaded = good(tmp_path, content, read={"date_format": ["%Y%m%d", "%b %Y"]})
    assert loaded.rows[0] == (JAN_31, 20240131, date(2024, 1, 1))


@pytest.mark.parametrize("error", ["#DIV/0!", "#SPILL!", "#NV", "#¡VALOR!"])
def test_an_exported_error_among_numbers_is_an_error_cell(tmp_path, error):
    content = one_column("1", error)
    assert "read.error_cells" in refusal(tmp_path, content)
    assert good(tmp_path, content, read={"error_cells": "blank"}).column("v") == [1, None]
    assert good(tmp_path, one_column("x", "#N/A")).column("v") == ["x", "#N/A"]


def test_null_values_are_null_in_every_column(tmp_path):
    loaded = good(tmp_path, "a,b\nx,1\ntbd,tbd\n", read={"null_values": "tbd"})
    assert loaded.rows == [("x", 1), (None, None)]


@pytest.mark.parametrize(
    ("kind", "texts", "values"),
    [
        ("double", ["(1,234.00)", "¥1,234", "12%", "5-", "-$5"], [-1234, 1234, 0.12, -5, -5]),
        ("double", ["1.234,5 €", "EUR 2", "12,5 %", "($3)"], [1234.5, 2, 0.125, -3]),
        ("double", ["$ -", " $-   ", "-   €", "CHF –", "-"], [0, 0, 0, 0, None]),
        ("decimal(9,2)", ["$ -", "$    1,234.00", "$   (5.00)"], [0, 1234, -5]),
        ("bigint", ["¥1,234", "¥ -"], [1234, 0]),
        ("bigint", ["007", "1.0", "n/a"], [7, 1, None]),
        ("decimal(20,2)", ["12345678901234567.89"], [Decimal("12345678901234567.89")]),
        ("decimal(5,2)", ["1.005", "-1.025", "1e2"], [Decimal("1.01"), Decimal("-1.03"), 100]),
        ("boolean", ["Yes", "0", "t", "NA"], [True, False, True, None]),
        ("date", ["20240131", "2024-01-31"], [JAN_31] * 2),
        ("timestamp", ["2024-01-31"], [datetime(2024, 1, 31)]),
        ("text", ["1.10", "NA"], ["1.10", "NA"]),
    ],
)
def test_a_declared_type_takes_more_spellings(tmp_path, kind, texts, values):
    loaded = good(tmp_path, one_column(*texts), columns={"types": {"V*": kind}})
    assert (loaded.types["v"], loaded.column("v")) == (kind, values)
    assert any("rounded" in note for note in loaded.notes) == (kind == "decimal(5,2)")


@pytest.mark.parametrize(
    ("kind", "fine", "text"),
    [
        ("bigint", "1", "2.5"),
        ("bigint", "1", "9223372036854775808"),
        ("double", "1", "tbd"),
        ("decimal(5,2)", "1.5", "1000.5"),
        ("decimal(5,2)", "1.5", "999.995"),
        ("date", "2024-01-31", "2024-01-31 08:30"),
        ("boolean", "1", "2"),
    ],
)
def test_a_value_outside_its_declared_type_is_refused(tmp_path, kind, fine, text):
    reason = refusal(tmp_path, one_column(fine, text), columns={"types": {"v": kind}})
    assert f'row 3 has "{text}" in column "v"' in reason


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_any_double_reads_back(tmp_path_factory, values):
    values = [value for value in values if not 2**53 < abs(value) < 1e300] + [0.5]
    texts = [repr(value) for value in values if abs(value) < 1e300]
    loaded = good(tmp_path_factory.getbasetemp(), one_column(*texts))
    assert loaded.column("v") == list(map(float, texts))


@given(
    st.lists(st.decimals(-(10**9), 10**9, places=2), min_size=1),
    st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_amounts_read_back_exactly_under_any_marks(tmp_path_factory, amounts, marks):
    texts = [f"{amount:,.2f}".translate(str.maketrans(",.", marks)) for amount in amounts]
    columns = {"types": {"v": "decimal(18,2)"}}
    loaded = good(tmp_path_factory.getbasetemp(), one_column(*texts), columns=columns)
    assert loaded.column("v") == amounts


@given(
    st.lists(st.datetimes(datetime(1000, 1, 1)), min_size=1),
    st.sampled_from(["%F %T.%f", "%d/%m/%Y %T.%f", "%b %d, %Y %I:%M:%S.%f %p"]),
)
def test_timestamps_read_back(tmp_path_factory, values, pattern):
    values = [*values, MORNING]
    content = one_column(*(value.strftime(pattern) for value in values))
    assert good(tmp_path_factory.getbasetemp(), content).column("v") == values


@given(
    st.lists(st.text("0129.,-+e/: %()$T", min_size=1, max_size=10), min_size=1, max_size=3),
    st.sampled_from([None, "bigint", "double", "decimal(6,2)", "date", "time", "boolean"]),
)
def test_a_value_converts_or_is_refused_and_is_never_dropped(tmp_path_factory, texts, kind):
    columns = {"types": {"v": kind} if kind else {}}
    folder = tmp_path_factory.getbasetemp()
    loaded = load(folder, one_column(*texts), columns=columns, read={"header_row": 1})
    assert not any("cannot be" in reason for reason in loaded.refused.values())
    for text, (_, value) in zip(texts, loaded.rows, strict=False):
        assert value is not None or text.strip() in ("", "-")
