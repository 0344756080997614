"""OpenDocument spreadsheets: through odfpy, and around hand-written rows."""

import datetime as dt
import re

from odf import style, table, teletype, text
from odf.namespaces import OFFICENS, TABLENS, TEXTNS
from odf.opendocument import OpenDocumentSpreadsheet

from fileloop_assets_tests.readers.workbook.books import zipped


def by_odfpy(path, *sheets, from_1904=False):
    book = OpenDocumentSpreadsheet()
    hidden = style.Style(name="hidden", family="table")
    hidden.addElement(style.TableProperties(display="false"))
    book.automaticstyles.addElement(hidden)
    if from_1904:
        settings = table.CalculationSettings()
        start = {(TABLENS, "date-value"): "1904-01-01"}
        settings.addElement(table.NullDate(qattributes=start))
        book.spreadsheet.addElement(settings)
    for sheet in sheets:
        page = table.Table(name=sheet.name, **({"stylename": hidden} if sheet.hidden else {}))
        spans = {(t, le): (b - t + 1, ri - le + 1) for t, le, b, ri in sheet.merged}
        for r, values in enumerate(sheet.rows):
            row = table.TableRow()
            for c, value in enumerate(values):
                cell = _cell(value)
                if (r, c) in spans:
                    cell.setAttribute("numberrowsspanned", spans[r, c][0])
                    cell.setAttribute("numbercolumnsspanned", spans[r, c][1])
                row.addElement(cell)
            page.addElement(row)
        book.spreadsheet.addElement(page)
    book.save(str(path))
    return path


def _cell(value):
    if value is None:
        return table.TableCell()
    if isinstance(value, bool):
        return table.TableCell(valuetype="boolean", booleanvalue=str(value).lower())
    if isinstance(value, dt.date):
        return table.TableCell(valuetype="date", datevalue=value.isoformat())
    if isinstance(value, dt.time):
        return table.TableCell(valuetype="time", timevalue=f"PT{value:%HH%MM%S.%f}S")
    if isinstance(value, dt.timedelta):
        return table.TableCell(valuetype="time", timevalue=f"PT{value.total_seconds()}S")
    if not isinstance(value, str):
        return table.TableCell(valuetype="float", value=repr(value))
    cell, paragraph = table.TableCell(valuetype="string"), text.P()
    teletype.addTextToElement(paragraph, value)
    cell.addElement(paragraph)
    return cell


def ods_with(path, rows, manifest="<manifest/>"):
    """The prefixes that `rows` leaves out are added."""
    rows = re.sub(r"(</?)(?=(?:covered-)?table-)", r"\1table:", rows)
    rows = re.sub(r"(</?)(?=(?:p|s|span)\b)", r"\1text:", rows).replace(' c="', ' text:c="')
    rows = re.sub(r"(</?| )(?=annotation\b|(?:value-type|[a-z-]*value)=)", r"\1office:", rows)
    rows = re.sub(r" (?=formula=|number-)", " table:", rows)
    spaces = f'xmlns:office="{OFFICENS}" xmlns:table="{TABLENS}" xmlns:text="{TEXTNS}"'
    content = (
        f'<office:document-content {spaces} xmlns:calcext="calcext"><office:body>'
        f'<office:spreadsheet><table:table table:name="Data">{rows}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>"
    )
    parts = {"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "content.xml": content}
    return zipped(path, parts | {"META-INF/manifest.xml": manifest})
