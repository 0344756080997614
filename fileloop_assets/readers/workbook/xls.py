"""xls, from Excel 5 to 2003: a stream of records, first the workbook's and then each sheet's."""

import re
import struct
from collections.abc import Generator, Iterator

import fastexcel

from fileloop_assets.readers.grid import NO_RESULT
from fileloop_assets.readers.workbook import binary
from fileloop_assets.readers.workbook.base import (
    Cell,
    Cells,
    Notes,
    SheetInfo,
    Stored,
    damaged,
    locked,
)
from fileloop_assets.readers.workbook.extent import Extent
from fileloop_assets.readers.workbook.number_formats import Styles
from fileloop_assets.readers.workbook.totals import XLS_SUM, sums_above
from fileloop_assets.settings.reading import Limits

_BOF, _EOF, _FILE_PASS, _WRITE_ACCESS, _DATE_1904 = 0x809, 0x0A, 0x2F, 0x5C, 0x22
_SHEET, _FORMAT, _XF, _SST, _DIMENSIONS, _MERGED = 0x85, 0x41E, 0xE0, 0xFC, 0x200, 0xE5
_NUMBER, _RK, _MULTIPLE_RK, _BOOL_OR_ERROR = 0x203, 0x27E, 0xBD, 0x205
_FORMULA, _SHARED_FORMULA, _TEXTS = 0x06, 0x4BC, (0xFD, 0x204, 0xD6)
_VALUES = {*_TEXTS, _NUMBER, _RK, _MULTIPLE_RK, _BOOL_OR_ERROR, _FORMULA}
_HEADER, _PLACE, _DOUBLE = struct.Struct("<HH"), struct.Struct("<HHH"), struct.Struct("<d")
_PLACEHOLDER = re.compile(rb"\0{8}|\x03\0{5}\xff\xff")
_LONGEST_AUTHOR = 109
_LARGEST_SHEET = 1 << 25


class Xls:
    """fastexcel lays out every sheet on opening, so all of them are measured before it does."""

    def __init__(self, file: bytes, stream: bytes, limits: Limits) -> None:
        self._stream = stream
        self._excel_97 = stream[4:6] == b"\x00\x06"
        self.from_1904 = self._by_script = False
        listed = self._read_globals()
        scanned, cost = [], 0
        for start, _, _, title in listed:
            notes, extent = Notes(), Extent(title, limits, beside=cost)
            scanned.append((binary.measured(self._scan(start, notes), extent), notes))
            cost = extent.cost
        self._reader = fastexcel.read_excel(file)
        names = self._reader.sheet_names
        self._scanned = dict(zip(names, scanned, strict=True))
        self.sheets = tuple(
            SheetInfo(name, not hidden & 3)
            for name, (_, hidden, kind, _) in zip(names, listed, strict=True)
            if kind == 0
        )

    def has_data(self, sheet: str) -> bool:
        return bool(self._scanned[sheet][0])

    def cells(self, sheet: str, notes: Notes) -> Generator[Cells]:
        found, known = self._scanned[sheet]
        notes.merged, notes.sum_rows = known.merged, known.sum_rows
        yield from binary.with_text(found, sheet, self._reader)

    def _read_globals(self) -> list[tuple[int, int, int, str]]:
        """Gives each sheet's start, visibility, kind, and its name as well as it can be told."""
        codes, format_ids, listed = {}, [], []
        for kind, data in self._records(0):
            if kind == _FILE_PASS:
                raise locked()
            if kind == _DATE_1904:
                self.from_1904 = data[0] == 1
            elif kind == _WRITE_ACCESS and self._excel_97:
                # xlwt and its kin, which calculate nothing, leave out the author's length.
                self._by_script = _whole(data[:2]) > _LONGEST_AUTHOR
            elif kind == _FORMAT:
                codes[_whole(data[:2])] = self._text(data[4 if self._excel_97 else 3 :])
            elif kind == _XF:
                format_ids.append(_whole(data[2:4]))
            elif kind == _SHEET:
                listed.append((_whole(data[:4]), data[4], data[5], self._text(data[7:])))
            elif kind == _SST and _whole(data[4:8]) > len(self._stream):
                raise damaged("it counts more text than it holds")
        if len({start for start, *_ in listed}) < len(listed):
            raise damaged("two sheets start in one place")
        self._styles = Styles(format_ids, codes)
        return listed

    def _text(self, data: bytes) -> str:
        if not self._excel_97:
            return data.decode("latin-1")
        return data[1:].decode("utf-16-le" if data[0] & 1 else "latin-1", "replace")

    def _records(self, at: int) -> Iterator[tuple[int, bytes]]:
        """One stretch of records, less those of the charts that are embedded in it."""
        depth = 0
        while at + 4 <= len(self._stream):
            kind, size = _HEADER.unpack_from(self._stream, at)
            at += 4 + size
            depth += (kind == _BOF) - (kind == _EOF)
            if depth == 1:
                yield kind, self._stream[at - size : at]
            elif kind == _EOF and depth == 0:
                return
            elif depth < 1:
                break
        raise damaged("a sheet has no start or no end")

    def _scan(self, start: int, notes: Notes) -> Iterator[Cell]:
        formulas: list[bytes] = []
        row = 0
        for kind, data in self._records(start):
            if kind in _VALUES:
                row, column, style = _PLACE.unpack_from(data)
                if kind in _TEXTS:
                    yield Stored.TEXT, row, column, ""
                elif kind == _NUMBER:
                    yield self._styles[style], row, column, repr(_DOUBLE.unpack_from(data, 6)[0])
                elif kind == _BOOL_OR_ERROR:
                    yield binary.flag(row, column, data[6], is_error=bool(data[7]))
                elif kind == _FORMULA:
                    formulas.append(data[:14])
                    if self._excel_97 and sums_above(XLS_SUM, data[22:], row):
                        notes.sum_rows.add(row)
                else:
                    run = data[4:10] if kind == _RK else data[4:-2]
                    for at, (style, bits) in enumerate(struct.iter_unpack("<Hi", run), column):
                        yield self._styles[style], row, at, binary.packed_number(bits)
            elif kind == _SHARED_FORMULA and sums_above(XLS_SUM, data[10:], row):
                notes.sum_rows.add(row)
            elif kind == _MERGED:
                ranges = struct.iter_unpack("<4H", data[2 : 2 + 8 * _whole(data[:2])])
                notes.merged += [(top, left, bottom, right) for top, bottom, left, right in ranges]
            elif kind == _DIMENSIONS and len(data) == 14:
                top, bottom, left, right = struct.unpack_from("<IIHH", data)
                if abs(bottom - top) * max(right, left, 1) > _LARGEST_SHEET:
                    raise damaged("a sheet claims more cells than the format has")
        yield from self._results(formulas)

    def _results(self, formulas: list[bytes]) -> Iterator[Cell]:
        uncalculated = self._by_script and all(_PLACEHOLDER.match(data, 6) for data in formulas)
        for data in formulas:
            row, column, style = _PLACE.unpack_from(data)
            if uncalculated:
                yield Stored.FAULT, row, column, NO_RESULT
            elif data[12:] != b"\xff\xff":
                yield self._styles[style], row, column, repr(_DOUBLE.unpack_from(data, 6)[0])
            elif data[6] == 0:
                yield Stored.TEXT, row, column, ""
            elif data[6] in (1, 2):
                yield binary.flag(row, column, data[8], is_error=data[6] == 2)


def _whole(data: bytes) -> int:
    return int.from_bytes(data, "little")
