"""The ways in which programs spell an xlsx."""

import re

import openpyxl
import pytest
import xlsxwriter

from fileloop_assets.errors import BadFile
from fileloop_assets.readers.grid import NO_RESULT
from fileloop_assets.readers.workbook import open_workbook
from fileloop_assets.settings.reading import Limits
from fileloop_assets_tests.readers.workbook.books import (
    LINKS,
    MAIN,
    Sheet,
    by_openpyxl,
    grid,
    rows,
    xlsx_parts,
    xlsx_with,
    zipped,
)

BODY = (
    '<row r="1"><c r="A1" t="s"><v>0</v></c><c r="B1" s="1"><v>45418</v></c></row>'
    '<row r="2"><c r="A2" t="inlineStr"><is><t>a&amp;amp;b</t></is></c><c r="B2" s="1"/></row>'
    '<row r="3"><c r="A3" t="e"><v>#N/A</v></c><c r="B3"><f>SUM(B1:B2)</f><v>3</v></c></row>'
)
SPELLINGS = {
    "as Excel does": lambda xml: xml,
    "with a prefix": lambda xml: re.sub(r"<(/?)", r"<\1x:", xml).replace("xmlns=", "xmlns:x="),
    "with a prefix on cells only": lambda xml: re.sub(r"<(/?)c\b", r"<\1x:c", xml).replace(
        "xmlns=", f'xmlns:x="{MAIN}" xmlns='
    ),
    "strict": lambda xml: xml.replace(
        MAIN, "http://purl.oclc.org/ooxml/spreadsheetml/main"
    ).replace(LINKS, "http://purl.oclc.org/ooxml/officeDocument/relationships"),
    "indented": lambda xml: xml.replace("><", ">\r\n  <"),
    "without addresses": lambda xml: re.sub(r' r="\w+"', "", xml),
    "with the address last": lambda xml: re.sub(r'<c( r="\w+")( \w="\w+")', r"<c\2\1", xml),
    "in single quotes": lambda xml: xml.replace('"', "'"),
    "with a comment": lambda xml: xml.replace("</row>", '<!-- <c r="C1"><v>9</v></c> --></row>'),
    "with CDATA": lambda xml: xml.replace("a&amp;amp;b", "<![CDATA[a&amp;b]]>"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_of_the_xml_gives_the_same_grid(path, spelling):
    after = '<mergeCells><mergeCell ref="A1:A2"/></mergeCells>'
    parts = xlsx_parts(BODY, strings="<si><t>café</t></si>", after=after)
    found = grid(zipped(path, {name: SPELLINGS[spelling](xml) for name, xml in parts.items()}))
    assert found.cells.rows() == [("café", "2024-05-06"), ("a&amp;b", None), (None, "3")]
    assert (found.merged, found.faults) == (((0, 0, 1, 0),), {(2, 0): "#N/A"})
    assert found.sum_rows == {2}


@pytest.mark.parametrize("last", ['<c r="A25001"><v>25001</v></c>', "<c><v>25001</v></c>"])
def test_a_long_sheet_is_whole_even_if_its_spelling_changes_late(path, last):
    body = "".join(
        f'<row r="{n}" spans="1:2" ht="15" customHeight="1"><c r="A{n}"><v>{n}</v></c>'
        f'<c r="B{n}"><f>A{n}</f><v>{n}</v></c></row>'
        for n in range(1, 25_001)
    )
    cells = grid(xlsx_with(path, f'{body}<row r="25001">{last}</row>')).cells
    numbers = [str(n) for n in range(1, 25_002)]
    assert cells.to_dict(as_series=False) == {"A": numbers, "B": [*numbers[:-1], None]}


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize(
    ("xml", "text"),
    [
        ('<r><t>a</t></r><r><rPr><color rgb="F"/></rPr><t xml:space="preserve"> b</t></r>', "a b"),
        ('<t>東京</t><rPh sb="0" eb="2"><t>トウキョウ</t></rPh><phoneticPr fontId="1"/>', "東京"),
        ("<t>a_x000D_\r\nb&#13;&#x5317;&#38;lt;</t>", "a\r\nb\r北&lt;"),
        ("<t>_x005F_x0041_ _xD83D__xDE00_ max_x</t>", "_x0041_ 😀 max_x"),
        ("<t/>", None),
        ("<t></t>", None),
    ],
)
def test_text_is_joined_and_unescaped(path, xml, text, shared):
    cell = 't="s"><v>0</v>' if shared else f't="inlineStr"><is>{xml}</is>'
    body = f'<row><c r="A1" {cell}</c><c r="B1"><v>1</v></c></row>'
    assert rows(xlsx_with(path, body, strings=f"<si>{xml}</si>")) == [[text, "1"]]


@pytest.mark.parametrize(
    ("code", "stored", "text"),
    [
        ("General", "0.30000000000000004", "0.30000000000000004"),
        ("General", "1.1000000000000001", "1.1"),
        ("General", "-1.25E-7", "-0.000000125"),
        ("General", "-0", "0"),
        ("General", "9007199254740993", "9007199254740993"),
        ("General", "NaN", "NaN"),
        ("General", "1,5", "1,5"),
        ('0.0 "days"', "3", "3"),
        ("[Red]General", "3", "3"),
        (r"General\d", "3", "3"),
        ("0.00E+00", "3", "3"),
        ("0 m", "3", "3"),
        ("yyyy-mm-dd 00:00", "45418", "2024-05-06"),
        ("mmm", "45418", "2024-05-06"),
        ('[$-804]yyyy"年"m"月"d"日";@', "45418", "2024-05-06"),
        ("yyyy-mm-dd", "45418.5", "2024-05-06 12:00:00"),
        ("yyyy-mm-dd", "45418.9999999999", "2024-05-07"),
        ("yyyy-mm-dd", "59", "1900-02-28"),
        ("yyyy-mm-dd", "61", "1900-03-01"),
        ("yyyy-mm-dd", "0.5", "12:00:00"),
        ("yyyy-mm-dd", "-1", "-1"),
        ("yyyy-mm-dd", "20240506", "20240506"),
        ("hh:mm", "45418.5", "2024-05-06 12:00:00"),
        ("hh:mm", "1.5", "36:00:00"),
        ("mm:ss.00", "0.000717592592592593", "00:01:02"),
        ("hh:mm", "-0.0625", "-01:30:00"),
        ("[mm]:ss", "-0.0625", "-01:30:00"),
    ],
)
def test_a_number_shows_as_its_format_means_it_and_loses_nothing(path, code, stored, text):
    body = f'<row><c r="A1" s="1"><v>{stored}</v></c></row>'
    assert rows(xlsx_with(path, body, code=code)) == [[text]]


def test_an_iso_time_with_an_offset_stays_as_written(path):
    body = '<row><c r="A1" t="d"><v>2024-05-06T08:30:00+02:00</v></c></row>'
    assert rows(xlsx_with(path, body)) == [["2024-05-06T08:30:00+02:00"]]


@pytest.mark.parametrize(
    ("cell", "text", "fault"),
    [
        ("><f>1+1</f>", None, NO_RESULT),
        ("><f>1+1</f><v></v>", None, NO_RESULT),
        ('><f t="shared" si="0"/><v />', None, NO_RESULT),
        (' t="str"><f>B1</f>', None, NO_RESULT),
        (' t="str"><f>""</f><v></v>', None, None),
        (' t="str"><f>B1</f><v>007</v>', "007", None),
        (' t="b"><f>B1</f><v>0</v>', "false", None),
        ("><f>1-1</f><v>0</v>", "0", None),
        (' t="e"><f>1/0</f><v>#DIV/0!</v>', None, "#DIV/0!"),
        (' t="e"><v>#SPILL!</v>', None, "#SPILL!"),
        (' t="s"><v/>', None, None),
        ("><v></v>", None, None),
    ],
)
def test_a_cell_is_a_value_a_blank_or_a_fault(path, cell, text, fault):
    found = grid(xlsx_with(path, f'<row><c r="A1"{cell}</c><c r="B1"><v>1</v></c></row>'))
    assert (found.cells["A"][0], found.faults.get((0, 0))) == (text, fault)


def test_openpyxl_formulas_have_no_result(path):
    assert grid(by_openpyxl(path, Sheet([[1, "=A1*2"]]))).faults == {(0, 1): NO_RESULT}


@pytest.mark.parametrize(("other", "cells"), [(0, ("0", None, None)), (5, ("0", "0", "5"))])
def test_xlsxwriter_zeros_are_placeholders_unless_some_formula_has_a_result(path, other, cells):
    with xlsxwriter.Workbook(path) as book:
        page = book.add_worksheet()
        page.write_row(0, 0, [0, "=A1*2"])
        page.write_formula(0, 2, "=A1+5", None, other)
    found = grid(path)
    assert found.cells.row(0) == cells
    assert list(found.faults.values()) == [NO_RESULT] * cells.count(None)


@pytest.mark.parametrize(
    ("formula", "total"),
    [
        ("SUM(B2:B4)", True),
        ("ROUND(sum($B$2:B$4),2)", True),
        ("SUM(B2,B3,B4)", True),
        ("SUBTOTAL(109,Sales2024[Q10])", True),
        ("SUM(B5:D5)", False),
        ("SUM(B$2:B5)", False),
        ("SUM(Sales[[#This Row],[a]:[b]])", False),
        ("SUM(Other!B2:B4)", False),
        ("DSUM(B2:B4,1,C1:C2)", False),
        ("B4*2", False),
    ],
)
def test_only_a_sum_over_cells_above_marks_a_row(path, formula, total):
    body = f'<row r="5"><c r="E5"><f>{formula}</f><v>1</v></c></row>'
    assert grid(xlsx_with(path, body)).sum_rows == ({4} if total else set())


def test_a_workbook_part_of_another_name_is_found(path):
    parts = xlsx_parts('<row><c r="A1"><v>1</v></c></row>')
    moved = {k.replace("workbook.", "b."): v.replace("workbook.", "b.") for k, v in parts.items()}
    assert rows(zipped(path, moved)) == [["1"]]


def test_chart_sheets_are_not_listed(path):
    book = openpyxl.Workbook()
    book.create_chartsheet("Chart", 0)
    book.save(path)
    assert open_workbook(path, Limits()).sheets == (("Sheet", True),)


def test_formatted_empty_cells_and_a_false_dimension_count_for_nothing(path):
    far = '<row r="1048576"><c r="XFD1048576" s="1"/></row>'
    before = '<dimension ref="A1:XFD1048576"/>'
    assert not open_workbook(xlsx_with(path, far, before=before), Limits()).has_data("Data")
    assert rows(xlsx_with(path, f'<row><c r="A1"><v>1</v></c></row>{far}', before=before)) == [
        ["1"]
    ]


@pytest.mark.parametrize(
    "body",
    [
        '<row><c r="A1" t="s"><v>3</v></c></row>',
        '<row><c r="A0"><v>1</v></c></row>',
        '<row r="0"><c><v>1</v></c></row>',
        '<row><c r="A1"><v>1</c></row>',
    ],
)
def test_a_sheet_that_contradicts_itself_is_refused(path, body):
    with pytest.raises(BadFile, match="damaged"):
        grid(xlsx_with(path, body))


def test_a_sheet_that_stops_after_a_whole_row_is_refused(path):
    parts = xlsx_parts('<row><c r="A1"><v>1</v></c></row>')
    parts["xl/sheet.xml"] = parts["xl/sheet.xml"].partition("</sheetData>")[0]
    with pytest.raises(BadFile, match="damaged or cut off"):
        grid(zipped(path, parts))
