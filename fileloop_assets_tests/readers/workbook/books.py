"""Workbooks of every format from rows of Python values, and hand-written xlsx parts."""

import datetime as dt
import struct
import zipfile
from typing import NamedTuple

import openpyxl
import xlsxwriter
import xlwt
from xlwt.CompoundDoc import XlsDoc

from fileloop_assets.readers.workbook import open_workbook
from fileloop_assets.settings.reading import Limits

MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
CODES = {
    dt.datetime: "yyyy-mm-dd hh:mm:ss",
    dt.date: "dd/mm/yyyy",
    dt.time: "h:mm AM/PM",
    dt.timedelta: "[h]:mm:ss",
}


class Sheet(NamedTuple):
    rows: list
    name: str = "Data"
    hidden: bool = False
    merged: tuple = ()

    def cells(self):
        for r, row in enumerate(self.rows):
            yield from ((r, c, value) for c, value in enumerate(row) if value is not None)


def grid(path, **limits):
    book = open_workbook(path, Limits(**limits))
    return book.grid(book.sheets[0].name)


def rows(path, **limits):
    return [list(row) for row in grid(path, **limits).cells.rows()]


def serial(value, from_1904):
    if isinstance(value, dt.time):
        value = dt.datetime.combine(dt.date.min, value) - dt.datetime.min
    if isinstance(value, dt.date):
        moment = dt.datetime.fromisoformat(value.isoformat())
        value = moment - (dt.datetime(1904, 1, 1) if from_1904 else dt.datetime(1899, 12, 30))
    return value / dt.timedelta(days=1)


def by_xlsxwriter(path, *sheets, from_1904=False):
    options = {"date_1904": from_1904, "strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(path, options) as book:
        styles = {kind: book.add_format({"num_format": code}) for kind, code in CODES.items()}
        for sheet in sheets:
            page = book.add_worksheet(sheet.name)
            page.hide() if sheet.hidden else page.activate()
            for span in sheet.merged:
                page.merge_range(*span, "")
            for r, c, value in sheet.cells():
                page.write(r, c, value, styles.get(type(value)))
    return path


def by_openpyxl(path, *sheets, from_1904=False, iso_dates=False):
    book = openpyxl.Workbook(iso_dates=iso_dates)
    book.remove(book.active)
    if from_1904:
        book.epoch = dt.datetime(1904, 1, 1)
    for sheet in sheets:
        page = book.create_sheet(sheet.name)
        page.sheet_state = "veryHidden" if sheet.hidden else "visible"
        for r, c, value in sheet.cells():
            page.cell(r + 1, c + 1, value)
        for top, left, bottom, right in sheet.merged:
            page.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    book.save(path)
    return path


def with_iso_dates(path, *sheets, from_1904=False):
    return by_openpyxl(path, *sheets, from_1904=from_1904, iso_dates=True)


def by_xlwt(path, *sheets, from_1904=False):
    book = xlwt.Workbook(encoding="utf-8")
    book.dates_1904 = from_1904
    styles = {kind: xlwt.easyxf(num_format_str=code) for kind, code in CODES.items()}
    for sheet in sheets:
        page = book.add_sheet(sheet.name)
        page.visibility = int(sheet.hidden)
        for r, c, value in sheet.cells():
            if type(value) in styles:
                page.write(r, c, serial(value, from_1904), styles[type(value)])
            else:
                page.write(r, c, value)
        page.merged_ranges.extend((t, b, left, right) for t, left, b, right in sheet.merged)
    book.save(str(path))
    return path


def xls_record(kind, data=b""):
    return struct.pack("<HH", kind, len(data)) + data


def xls_with(path, records, author=b"\x02\x00\x00Al"):
    """An xls with the text "head" in A1, and then records that xlwt cannot write."""
    book = xlwt.Workbook()
    book.add_sheet("Data").write(0, 0, "head")
    stream = book.get_biff_data().replace(b"None".ljust(112), author.ljust(112))
    end = xls_record(0x0A)
    XlsDoc().save(str(path), stream.removesuffix(end) + b"".join(records) + end)
    return path


def zipped(path, parts):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return path


def relationships(targets):
    links = "".join(
        f'<Relationship Id="{key}" Type="{LINKS}/{kind}" Target="{target}"/>'
        for key, (kind, target) in targets.items()
    )
    space = "http://schemas.openxmlformats.org/package/2006/relationships"
    return f'<Relationships xmlns="{space}">{links}</Relationships>'


def xlsx_parts(body, strings="", before="", after="", code="yyyy-mm-dd"):
    """One sheet around the XML of its rows. Style 1 has the number format `code`."""
    return {
        "_rels/.rels": relationships({"a": ("officeDocument", "xl/workbook.xml")}),
        "xl/workbook.xml": f'<workbook xmlns="{MAIN}" xmlns:r="{LINKS}"><sheets>'
        '<sheet name="Data" sheetId="1" r:id="a"/></sheets></workbook>',
        "xl/_rels/workbook.xml.rels": relationships(
            {
                "a": ("worksheet", "sheet.xml"),
                "b": ("sharedStrings", "/xl/SharedStrings.xml"),
                "c": ("styles", "../xl/styles.xml"),
            }
        ),
        "xl/sheet.xml": f'<worksheet xmlns="{MAIN}">{before}<sheetData>{body}</sheetData>{after}'
        "</worksheet>",
        "xl/sharedStrings.xml": f'<sst xmlns="{MAIN}">{strings}</sst>',
        "xl/styles.xml": f'<styleSheet xmlns="{MAIN}"><numFmts><numFmt numFmtId="164" '
        f"formatCode='{code}'/></numFmts><cellStyleXfs><xf numFmtId=\"14\"/></cellStyleXfs>"
        '<cellXfs><xf numFmtId="0"/><xf numFmtId="164"/></cellXfs></styleSheet>',
    }


def xlsx_with(path, body, **more):
    return zipped(path, xlsx_parts(body, **more))
