"""Formulas, errors and quirks of xls, xlsb and ods."""

import struct

import pytest
import xlwt
from xlwt.CompoundDoc import XlsDoc

from fileloop_assets.readers.grid import NO_RESULT
from fileloop_assets_tests.readers.workbook.binary_books import by_hand, cell, row, text
from fileloop_assets_tests.readers.workbook.books import (
    Sheet,
    by_xlwt,
    grid,
    rows,
    xls_record,
    xls_with,
)
from fileloop_assets_tests.readers.workbook.open_books import ods_with

ONE, SUM = b"\x1e\x01\x00", b"\x19\x10\x00\x00"


def formula(row, result, tokens=ONE):
    if isinstance(result, tuple):
        result = struct.pack("<BxB3xH", *result, 0xFFFF)
    elif isinstance(result, float):
        result = struct.pack("<d", result)
    return xls_record(6, struct.pack("<3H8s6xH", row, 0, 15, result, len(tokens)) + tokens)


def test_xls_formulas_give_their_stored_results(path):
    records = [
        formula(1, 2.75),
        formula(2, (0, 0)) + xls_record(0x207, b"\x03\x00\x00007"),
        formula(3, (1, 1)),
        formula(4, (3, 0)),
        formula(5, (2, 0x07)),
        xls_record(0x205, struct.pack("<3H2B", 6, 0, 15, 0x2A, 1)),
    ]
    found = grid(xls_with(path, records))
    assert found.cells["A"].to_list() == ["head", "2.75", "007", "true", None, None, None]
    assert found.faults == {(5, 0): "#DIV/0!", (6, 0): "#N/A"}


def test_xlwt_formulas_have_no_result_but_empty_ones_from_excel_are_blank(path):
    found = grid(by_xlwt(path, Sheet([[1], [2], [xlwt.Formula("SUM(A1:A2)")]])))
    assert (found.faults, found.sum_rows) == ({(2, 0): NO_RESULT}, {2})
    assert grid(xls_with(path, [formula(1, (3, 0))])).faults == {}


def test_only_xls_sums_over_cells_above_mark_a_row(path):
    def shared(row, last):
        tokens = b"\x2d" + struct.pack("<hhHH", -3, last, 0xC000, 0xC000) + SUM
        head = struct.pack("<HHBBxBH", row, row, 0, 0, 1, len(tokens))
        return formula(row, 1.0, b"\x01" + struct.pack("<HH", row, 0)) + xls_record(
            0x4BC, head + tokens
        )

    def area(last):
        return b"\x25" + struct.pack("<4H", 0, last, 0xC001, 0xC001) + SUM

    records = [formula(3, 1.0, area(2)), formula(4, 1.0, area(4)), shared(5, -1), shared(6, 0)]
    assert grid(xls_with(path, records)).sum_rows == {3, 5}


def test_the_values_that_an_xls_chart_keeps_are_not_cells(path):
    chart = [
        xls_record(0x809, struct.pack("<HH12x", 0x600, 0x20)),
        xls_record(0x203, struct.pack("<3Hd", 0, 0, 0, 9.0)),
        xls_record(0x0A),
    ]
    assert rows(xls_with(path, chart)) == [["head"]]


def test_xls_text_that_spans_records_is_whole(path):
    table = [[f"{n} " + "é北" * 3000] for n in range(3)]
    assert rows(by_xlwt(path, Sheet(table))) == table


def test_xls_with_more_text_cells_than_a_column_holds(path):
    table = [[f"{r}/{c}" if c == 0 else "x" for c in range(100)] for r in range(660)]
    assert rows(by_xlwt(path, Sheet(table))) == table


def test_excel_95_text_follows_its_code_page(path):
    name, label = "Лист".encode("cp1251"), "цена".encode("cp1251")
    head = xls_record(0x809, struct.pack("<HH4x", 0x500, 5)) + xls_record(0x42, b"\xe3\x04")
    head += xls_record(0x85, struct.pack("<I2xB", len(head) + 19, 4) + name) + xls_record(0x0A)
    sheet = xls_record(0x809, struct.pack("<HH4x", 0x500, 0x10))
    sheet += xls_record(0x204, struct.pack("<4H", 0, 0, 0, 4) + label) + xls_record(0x0A)
    XlsDoc().save(str(path), head + sheet)
    found = grid(path)
    assert (found.sheet, found.cells.rows()) == ("Лист", [("цена",)])


def test_xlsb_formulas_give_their_stored_results(path):
    def compiled(tokens=ONE):
        return struct.pack("<HI", 0, len(tokens)) + tokens + bytes(4)

    total = b"\x25" + struct.pack("<IIHH", 0, 0, 0xC000, 0xC000) + SUM
    records = [
        row(1) + cell(9, 0, struct.pack("<d", 2.75) + compiled(total)),
        row(2) + cell(8, 0, text("007") + compiled()),
        row(3) + cell(10, 0, b"\x01" + compiled()),
        row(4) + cell(8, 0, text("") + compiled()),
        row(5) + cell(11, 0, b"\x07" + compiled()),
        row(6) + cell(3, 0, b"\x2a"),
        row(7) + cell(6, 0, text("inline")),
        row(8) + cell(2, 0, struct.pack("<i", -1234 << 2 | 3)),
    ]
    found = grid(by_hand(path, Sheet([["head"]]), records=b"".join(records)))
    texts = ["head", "2.75", "007", "true", None, None, None, "inline", "-12.34"]
    assert found.cells["A"].to_list() == texts
    assert found.faults == {(5, 0): "#DIV/0!", (6, 0): "#N/A"}


@pytest.mark.parametrize(
    ("xml", "value", "fault"),
    [
        ('value-type="percentage" value="0.125"><p>13%</p>', "0.125", None),
        ('value-type="string"><p>a<s c="2"/><span>b</span></p><p/><p>c</p>', "a  b\n\nc", None),
        ('value-type="string"><annotation><p>note</p></annotation><p>a</p>', "a", None),
        ('value-type="date" date-value="1850-01-02T03:04:05">', "1850-01-02 03:04:05", None),
        ('value-type="float" value="1"><p>TRUE</p>', "true", None),
        ('value-type="time" time-value="-PT01H30M00S">', "-01:30:00", None),
        ('formula="of:=1/0" value-type="string" calcext:value-type="error"><p>#X</p>', None, "#X"),
        ('formula="of:=1/0" value-type="float" value="0"><p>#DIV/0!</p>', None, "#DIV/0!"),
        ('formula="of:=1+1">', None, NO_RESULT),
        ('formula="of:=T(1)"><p/>', None, None),
    ],
)
def test_an_ods_cell_is_a_value_a_blank_or_a_fault(path, xml, value, fault):
    cells = f'<table-cell {xml}</table-cell><table-cell value-type="string"><p>x</p></table-cell>'
    found = grid(ods_with(path, f"<table-row>{cells}</table-row>"))
    assert (found.cells["A"][0], found.faults.get((0, 0))) == (value, fault)


def test_ods_repeats_are_spread_and_empty_ones_take_no_room(path):
    found = grid(
        ods_with(
            path,
            '<table-row number-rows-repeated="2"><covered-table-cell/>'
            '<table-cell number-columns-repeated="2" value-type="float" value="1"/>'
            '<table-cell number-columns-repeated="16000"/></table-row><table-row>'
            '<table-cell formula="of:=SUM([.B1:.B2])" value-type="float" value="2"/></table-row>'
            '<table-row number-rows-repeated="1000000">'
            '<table-cell number-columns-repeated="16384"/></table-row>',
        )
    )
    assert found.cells.rows() == [(None, "1", "1"), (None, "1", "1"), ("2", None, None)]
    assert found.sum_rows == {2}
