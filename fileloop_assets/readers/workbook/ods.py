"""What calamine does not report about an ods: merged ranges, error cells and formulas."""

import io
import re
from collections import defaultdict
from itertools import product
from xml.etree import ElementTree

from fileloop_assets.readers.grid import NO_RESULT
from fileloop_assets.readers.workbook.base import Notes
from fileloop_assets.readers.workbook.totals import sums_above

_ERROR = re.compile(r"#[A-Z/0]+[!?]|#N/A|Err:\d+")


class Ods:
    """All sheets lie in one part, so all are scanned on opening."""

    def __init__(self, content: bytes) -> None:
        self.from_1904 = bool(re.search(rb"null-date [^>]*date-value=.1904", content))
        self._sheets: dict[str, Notes] = defaultdict(lambda: Notes(merged=[], negatives=False))
        if any(sign in content for sign in (b"-spanned", b"formula=", b">TRUE<", b">FALSE<")):
            _scan(content, self._sheets)

    def notes(self, sheet: str) -> Notes:
        return self._sheets[sheet]


def _scan(content: bytes, sheets: dict[str, Notes]) -> None:
    sheet, row = "", 0
    for event, element in ElementTree.iterparse(io.BytesIO(content), ("start", "end")):
        if event == "start" and element.tag.endswith("}table"):
            sheet, row = _attributes(element).get("name", ""), 0
        elif event == "end" and element.tag.endswith("}table-row"):
            rows = range(row, row + int(_attributes(element).get("number-rows-repeated", 1)))
            row, column = rows.stop, 0
            for cell in element:
                found = _attributes(cell)
                columns = range(column, column + int(found.get("number-columns-repeated", 1)))
                column = columns.stop
                _note(sheets[sheet], found, cell.find("{*}p"), rows, columns)
            element.clear()


def _note(
    notes: Notes, cell: dict[str, str], text: ElementTree.Element | None, rows: range, across: range
) -> None:
    shown = "" if text is None else "".join(text.itertext())
    height, width = (int(cell.get(f"number-{way}-spanned", 1)) for way in ("rows", "columns"))
    if height * width > 1 and notes.merged is not None:
        notes.merged += [(r, c, r + height - 1, c + width - 1) for r, c in product(rows, across)]
    if (cell.get("value"), shown) in (("1", "TRUE"), ("0", "FALSE")):
        notes.booleans.update(
            product(rows, across)
        )  # as LibreOffice saves one that came from an xlsx
    if "formula" not in cell:
        return
    kind = cell.get("value-type")
    if kind == "error" or (_ERROR.fullmatch(shown) and not cell.get("string-value")):
        notes.faults |= dict.fromkeys(product(rows, across), shown or "#ERROR!")
    elif text is None and kind != "string" and not any(key.endswith("value") for key in cell):
        notes.faults |= dict.fromkeys(product(rows, across), NO_RESULT)
    # `[.B2:.B9]` is `B2:B9` in Excel's words, and `[Other.B2]` is `Other!B2`.
    formula = re.sub(r"(?<=[\[:])\.|[\[\]]", "", cell["formula"]).replace(".", "!")
    if sums_above(formula, rows.start):
        notes.sum_rows.add(rows.start)


def _attributes(element: ElementTree.Element) -> dict[str, str]:
    """LibreOffice's own `calcext:value-type`, which knows errors, comes last and so wins."""
    return {key.rpartition("}")[2]: value for key, value in element.items()}
