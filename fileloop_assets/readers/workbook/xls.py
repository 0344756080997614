"""xls, from Excel 5 to 2003: a stream of records, first the workbook's and then each sheet's."""

import re
import struct
from collections.abc import Generator, Iterator
from contextlib import suppress
from functools import cached_property

import polars as pl

from fileloop_assets.readers.grid import NO_RESULT
from fileloop_assets.readers.workbook import binary
from fileloop_assets.readers.workbook.base import (
    Cell,
    Cells,
    Notes,
    SheetInfo,
    Stored,
    damaged,
    in_batches,
    locked,
)
from fileloop_assets.readers.workbook.number_formats import Styles
from fileloop_assets.readers.workbook.totals import XLS_SUM, sums_above
from fileloop_assets.readers.workbook.xls_text import BOF, EOF, SHARED_TEXT, SHEET, SST, TEXT, Texts

_FILE_PASS, _WRITE_ACCESS, _DATE_1904, _CODE_PAGE, _CONTINUE = 0x2F, 0x5C, 0x22, 0x42, 0x3C
_FORMAT, _XF, _MERGED, _FORMULA, _FORMULA_TEXT, _SHARED_FORMULA = 0x41E, 0xE0, 0xE5, 6, 0x207, 0x4BC
_NUMBER, _RK, _MULTIPLE_RK, _BOOL_OR_ERROR, _RICH_TEXT = 0x203, 0x27E, 0xBD, 0x205, 0xD6
_VALUES = {SHARED_TEXT, TEXT, _RICH_TEXT, _NUMBER, _RK, _MULTIPLE_RK, _BOOL_OR_ERROR, _FORMULA}
_HEADER, _PLACE, _DOUBLE = struct.Struct("<HH"), struct.Struct("<HHH"), struct.Struct("<d")
_PLACEHOLDER = re.compile(rb"\0{8}|\x03\0{5}\xff\xff")
_LONGEST_AUTHOR = 109


class Xls:
    """All sheets are scanned on opening, so that the text they share is decoded only once."""

    def __init__(self, stream: bytes) -> None:
        self._stream = stream
        self._excel_97 = stream[4:6] == b"\x00\x06"
        self._texts = Texts(self._excel_97)
        self.from_1904 = self._by_script = False
        starts = self._read_globals()
        self.sheets = tuple(starts.values())
        self._scanned = {}
        for start, sheet in starts.items():
            notes = Notes()
            self._scanned[sheet.name] = list(in_batches(self._scan(start, notes))), notes

    def has_data(self, sheet: str) -> bool:
        return any(cells.frame.height for cells in self.cells(sheet, Notes()))

    def cells(self, sheet: str, notes: Notes) -> Generator[Cells]:
        found, known = self._scanned[sheet]
        notes.merged, notes.sum_rows = known.merged, known.sum_rows
        for stored, frame in found:
            if stored == Stored.TEXT:
                texts = self._decoded.gather(frame.get_column("value").cast(pl.UInt32))
                frame = frame.with_columns(value=texts).filter(texts != "")
            yield Cells(stored, frame)

    @cached_property
    def _decoded(self) -> pl.Series:
        return self._texts.decoded()

    def _read_globals(self) -> dict[int, SheetInfo]:
        """Gives the worksheets by where they start."""
        codes, format_ids, sheets = {}, [], {}
        code_page, continued = 1252, BOF
        for kind, data in self._records(0):
            continued = continued if kind == _CONTINUE else kind
            if kind == _FILE_PASS:
                raise locked()
            if continued == SST:
                self._texts.add_global(kind, data)
            elif kind == _CODE_PAGE and not self._excel_97:
                code_page = _whole(data[:2])
                self._texts.add_global(kind, data)
            elif kind == _DATE_1904:
                self.from_1904 = data[0] == 1
            elif kind == _WRITE_ACCESS and self._excel_97:
                # xlwt and its kin, which calculate nothing, leave out the author's length.
                self._by_script = _whole(data[:2]) > _LONGEST_AUTHOR
            elif kind == _FORMAT:
                codes[_whole(data[:2])] = self._name(data[4 if self._excel_97 else 3 :], code_page)
            elif kind == _XF:
                format_ids.append(_whole(data[2:4]))
            elif kind == SHEET and data[5] == 0:
                if (start := _whole(data[:4])) in sheets:
                    raise damaged("two sheets start in one place")
                sheets[start] = SheetInfo(self._name(data[7:], code_page), not data[4] & 3)
        self._styles = Styles(format_ids, codes)
        return sheets

    def _name(self, data: bytes, code_page: int) -> str:
        if self._excel_97:
            return data[1:].decode("utf-16-le" if data[0] & 1 else "latin-1", "replace")
        with suppress(LookupError):
            return data.decode(f"cp{code_page}", "replace")
        return data.decode("latin-1")

    def _records(self, at: int) -> Iterator[tuple[int, bytes]]:
        """One stretch of records, less those of the charts that are embedded in it."""
        depth = 0
        while at + 4 <= len(self._stream):
            kind, size = _HEADER.unpack_from(self._stream, at)
            at += 4 + size
            depth += (kind == BOF) - (kind == EOF)
            if depth == 1:
                yield kind, self._stream[at - size : at]
            elif kind == EOF and depth == 0:
                return
            elif depth < 1:
                break
        raise damaged("a sheet has no start or no end")

    def _scan(self, start: int, notes: Notes) -> Iterator[Cell]:
        formulas: list[bytes] = []
        row, continued = 0, BOF
        for kind, data in self._records(start):
            continued = continued if kind == _CONTINUE else kind
            if kind in _VALUES:
                row, column, style = _PLACE.unpack_from(data)
                if kind in (SHARED_TEXT, TEXT, _RICH_TEXT):
                    plain = TEXT if kind == _RICH_TEXT else kind
                    yield Stored.TEXT, row, column, self._texts.add(plain, data[6:])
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
            elif kind == _FORMULA_TEXT:
                formulas[-1] += data
            elif continued == _FORMULA_TEXT:
                if self._excel_97 and data[0] != formulas[-1][16]:
                    raise damaged("a formula's long text changes its encoding midway")
                formulas[-1] += data[self._excel_97 :]
        yield from self._results(formulas)

    def _results(self, formulas: list[bytes]) -> Iterator[Cell]:
        """Each formula is its place and its result, and then its text if that is its result."""
        uncalculated = self._by_script and all(_PLACEHOLDER.match(data, 6) for data in formulas)
        for data in formulas:
            row, column, style = _PLACE.unpack_from(data)
            if uncalculated or (data[6] == 0 and data[12:] == b"\xff\xff"):
                yield Stored.FAULT, row, column, NO_RESULT
            elif data[12:14] != b"\xff\xff":
                yield self._styles[style], row, column, repr(_DOUBLE.unpack_from(data, 6)[0])
            elif data[6] == 0:
                yield Stored.TEXT, row, column, self._texts.add(TEXT, data[14:])
            elif data[6] in (1, 2):
                yield binary.flag(row, column, data[8], is_error=data[6] == 2)


def _whole(data: bytes) -> int:
    return int.from_bytes(data, "little")
