"""What calamine does not report about an xlsx or xlsm, found by searching its XML."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree

from fileloop_assets.readers.grid import NO_RESULT
from fileloop_assets.readers.workbook.addresses import column_letters, column_number
from fileloop_assets.readers.workbook.archive import Archive
from fileloop_assets.readers.workbook.base import Notes, Place, SheetInfo, damaged
from fileloop_assets.readers.workbook.extent import check_extent, cost
from fileloop_assets.readers.workbook.totals import sums_above
from fileloop_assets.settings.reading import Limits

_YES = ("1", "true")
_LONGEST_ROW, _BYTES_A_CELL = 4 << 20, 40
_PREFIXED = re.compile(rb"""xmlns:[\w.-]+=["'][^"']*/spreadsheetml/(?:2006/)?main["']""")
_ADDRESS = re.compile(rb"""\sr=["']([A-Za-z]{0,3})(\d+)""")
_PAST_Z = re.compile(rb"""r=["']([A-Za-z]{2,3})\d""")
_ROW_OR_CELL = re.compile(rb"<(row|c)(?=[\s>/])([^>]*)")
_CELL = rb"""<c\s[^>]*?(?<=\s)r=["']([A-Za-z]{1,3})(\d+)[^>]*(?<!/)>\s*"""
_FILLED = re.compile(_CELL + rb"<[vif]")
_LONG_NUMBER = re.compile(_CELL + rb"<v>(-?[1-9]\d{15,})<")
_FORMULA = re.compile(
    rb"<c(\s[^>]*+)>\s*<f\b[^>]*+(?:(?<=/)>|>([^<]*)</f>)\s*(<is\b|<v\b[^>]*>[^<\s]*)?"
)
_CONTENT = re.compile(rb"<v(?:\s[^>]*)?(?<!/)>[^<]|<is>|<f[\s>/]")
_TEXT_CELL = re.compile(rb'<c r="([A-Z]+)1"[^>]* t="(?:s|inlineStr)"[^>/]*><(?:v>\d|is>)')
_FORMAT_CODE = re.compile(rb"""formatCode=(?:"([^"]*)"|'([^']*)')""")
_LITERALS = re.compile(rb'&quot;.*?&quot;|"[^"]*"|&\w+;|[\\_*].|\[[^\]]*\]|s[.,]0+')


class Xlsx:
    def __init__(self, data: bytes, archive: Archive, part: str, limits: Limits) -> None:
        self._archive, self._limits, links = archive, limits, archive.links(part)
        book = ElementTree.fromstring(archive.read(part))
        self.from_1904 = any(e.get("date1904") in _YES for e in book.iterfind("{*}workbookPr"))
        self._uncalculated = any(e.get("fullCalcOnLoad") in _YES for e in book.findall("{*}calcPr"))
        self._parts, sheets = {}, []
        for sheet in book.iterfind("{*}sheets/{*}sheet"):
            # A sheet of macros has an empty id, and so no link.
            ids = (value for key, value in sheet.items() if key.endswith("}id") and value)
            kind, target = links[link] if (link := next(ids, None)) else ("", "")
            if kind == "worksheet":
                self._parts[name := sheet.attrib["name"]] = target
                sheets.append(SheetInfo(name, sheet.get("state", "visible") == "visible"))
        self.sheets = tuple(sheets)
        related = dict(links.values())
        archive.verify(related.get("sharedStrings", ""))
        self.data = data
        """The workbook as calamine is to see it."""
        if (styles := related.get("styles", "")) in archive:
            written = archive.read(styles)
            if (meant := _FORMAT_CODE.sub(_without_bare_unit, written)) != written:
                self.data = archive.replacing(styles, meant)

    def has_data(self, sheet: str) -> bool:
        return any(map(_CONTENT.search, self._stretches(sheet)))

    def notes(self, sheet: str) -> Notes:
        """Refuses a sheet that reaches too far, before calamine makes room for it."""
        notes = Notes(merged=[], negatives=False)
        height = size = heads = 0
        width, formulas = 26, False
        for xml in self._stretches(sheet):
            if not size:
                heads = _header_width(xml)
                if b"!" in xml and b"<!ENTITY" in xml:
                    raise damaged("its XML declares entities")  # calamine reads them as nothing
            size += len(xml)
            if last := _ADDRESS.match(xml, max(xml.rfind(b" r="), 0)):
                height = max(height, int(last[2]))
            width = max([width, *(column_number(c) + 1 for c in set(_PAST_Z.findall(xml)))])
            # One byte is found many times faster than several, and these are rare among cells.
            formulas = formulas or (b"f" in xml and bool(re.search(rb"<f[\s>/]", xml)))
            notes.negatives = notes.negatives or (b"-" in xml and b"<v>-" in xml)
            if b"g" in xml and b"<mergeCell" in xml:
                notes.merged = None
        if cost(height, width, size // _BYTES_A_CELL) > self._limits.sheet_cells:
            self._check_extent(sheet)
        if formulas:
            self._note_formulas(sheet, notes)
        notes.headed = bool(heads) and width <= max(heads, 26) and notes.merged is not None
        return notes

    def long_numbers(self, sheet: str) -> dict[Place, str]:
        """Whole numbers as written, where a double may lack their last digits."""
        return {
            (int(row) - 1, column_number(letters)): digits.decode()
            for xml in self._addressed(sheet)
            for letters, row, digits in _LONG_NUMBER.findall(xml)
        }

    def _check_extent(self, sheet: str) -> None:
        height = width = filled = 0
        for xml in self._addressed(sheet):
            if cells := _FILLED.findall(xml):
                letters, rows = map(set, zip(*cells, strict=True))
                height = max(height, *map(int, rows))
                width = max(width, max(map(column_number, letters)) + 1)
                filled += len(cells)
        check_extent(sheet, height, width, filled, self._limits)

    def _note_formulas(self, sheet: str, notes: Notes) -> None:
        # XlsxWriter and its kin store 0 for each formula and ask Excel to calculate on opening.
        # One other result on the sheet shows that its zeros may be real.
        zeros: dict[Place, str] = {}
        calculated = not self._uncalculated
        for xml in self._addressed(sheet):
            for attributes, formula, result in _FORMULA.findall(xml) if b"<f" in xml else ():
                empty = result.endswith(b">") and not re.search(rb"t=.(?:str|inl)", attributes)
                lacking, adds = empty or not result, b"SU" in formula.upper()
                zero = not calculated and result == b"<v>0"
                zero = zero and not re.search(rb"\st=.[^n]", attributes)
                calculated = calculated or not (lacking or zero)
                if (lacking or zero or adds) and (found := _ADDRESS.search(attributes)):
                    place = int(found[2]) - 1, column_number(found[1])
                    if lacking or zero:
                        (notes.faults if lacking else zeros)[place] = NO_RESULT
                    if adds and sums_above(formula.decode(errors="replace"), place[0]):
                        notes.sum_rows.add(place[0])
        notes.faults |= {} if calculated else zeros

    def _stretches(self, sheet: str) -> Iterator[bytes]:
        """The sheet's XML, cut between rows and without prefixes."""
        pending, prefixed = b"", None
        for piece in self._archive.pieces(self._parts[sheet]):
            prefixed = bool(_PREFIXED.search(piece, 0, 4096)) if prefixed is None else prefixed
            pending += piece
            cut = end + 4 if (end := pending.rfind(b"row>")) >= 0 else 0
            if cut := cut or len(pending) * (len(pending) > _LONGEST_ROW):
                yield _unprefixed(pending[:cut]) if prefixed else pending[:cut]
                pending = pending[cut:]
        yield _unprefixed(pending) if prefixed else pending

    def _addressed(self, sheet: str) -> Iterator[bytes]:
        """The same, with the addresses that some writers leave out: each follows the last."""
        row = column = 0

        def addressed(tag: re.Match[bytes]) -> bytes:
            nonlocal row, column
            found = _ADDRESS.search(tag[2])
            if tag[1] == b"row":
                row, column = int(found[2]) if found else row + 1, -1
                return tag[0]
            column = column_number(found[1]) if found else column + 1
            address = f' r="{column_letters(column)}{row}"'.encode()
            return tag[0] if found else b"<c" + address + tag[2]

        for xml in self._stretches(sheet):
            if re.search(rb"<c(?! r=)[\s>/]", xml):
                yield _ROW_OR_CELL.sub(addressed, xml)
            else:
                last = _ADDRESS.match(xml, max(xml.rfind(b" r="), 0))
                row = int(last[2]) if last else row
                yield xml


def _unprefixed(xml: bytes) -> bytes:
    return re.sub(rb"<[\w.-]+:", b"<", re.sub(rb"</[\w.-]+:", b"</", xml))


def _header_width(xml: bytes) -> int:
    """How many cells row 1 has, if they are all text, start at A1 and are no mere title."""
    first, second, *_ = *xml.split(b"</row>", 2), b""
    letters = _TEXT_CELL.findall(first)
    whole = len(letters) == len(_CONTENT.findall(first)) >= len(_CONTENT.findall(second))
    return len(letters) if whole and letters[:1] == [b"A"] else 0


def _without_bare_unit(code: re.Match[bytes]) -> bytes:
    """calamine takes a number with an unquoted unit, as in `0.0 m` or `0 USD`, for a date."""
    shown = _LITERALS.sub(b"", (code[1] or code[2] or b"").lower()).partition(b";")[0]
    is_unit = re.search(rb"[0#?]", shown) and re.search(rb"[dmhys]", shown) and b"yy" not in shown
    return b'formatCode="General"' if is_unit and not re.search(rb"[hm]:|:[ms]", shown) else code[0]
