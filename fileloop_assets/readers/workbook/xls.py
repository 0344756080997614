"""What calamine does not report about an xls: its formulas and its calendar.

The records are sought in the file's own bytes, where programs store them in one run. A sheet that
is stored in any other way, or by Excel 95, yields no notes.
"""

import re
import struct
from collections.abc import Iterator

from fileloop_assets.readers.grid import NO_RESULT
from fileloop_assets.readers.workbook.base import Notes, locked

_START_OF_BOOK = re.compile(rb"\x09\x08[\x08\x10]\x00\x00[\x05\x06]\x05\x00")
_BOF, _EOF, _SHEET, _AUTHOR, _DATE_1904 = 0x809, 0x0A, 0x85, 0x5C, 0x22
_PASSWORD, _FORMULA, _SHARED_FORMULA = 0x2F, 0x06, 0x4BC
_PLACEHOLDER = re.compile(rb"\0{8}|\x03\0{5}\xff\xff")
_LONGEST_AUTHOR = 109
# A compiled formula names a range, by its first and last rows and columns, and then the function.
_SUM = re.compile(
    rb"(?s)[\x25\x45\x65\x2d\x4d\x6d]..(..)...(.)(?:\x19\x10|[\x22\x42\x62].(?:\x04\x00|\x58\x01))"
)


class Xls:
    def __init__(self, data: bytes) -> None:
        self._data = data
        start = found.start() if (found := _START_OF_BOOK.search(data)) else len(data)
        records = list(self._records(start, _SHEET, _AUTHOR, _DATE_1904, _PASSWORD))
        if _PASSWORD in dict(records):
            raise locked()
        self._starts = {
            body[8:].decode("utf-16-le" if body[7] & 1 else "latin-1", "replace"): start
            + _whole(body[:4])
            for kind, body in records
            if kind == _SHEET
        }
        self.from_1904 = (_DATE_1904, b"\1\0") in records
        # xlwt and its kin, which calculate nothing, leave out the author's length.
        self._by_script = _whole(dict(records).get(_AUTHOR, b"")[:2]) > _LONGEST_AUTHOR

    def notes(self, sheet: str) -> Notes:
        notes, row, results = Notes(), 0, {}
        start = self._starts.get(sheet, len(self._data))
        for kind, body in self._records(start, _FORMULA, _SHARED_FORMULA):
            if kind == _FORMULA:
                row = _whole(body[:2])
                results[row, _whole(body[2:4])] = body[6:14]
            if found := _SUM.search(body, 22 if kind == _FORMULA else 10):
                # In a shared formula, a relative row is a step from the cell's own.
                last, is_step = _whole(found[1]), found[0][0] & 0x08 and found[2][0] & 0x80
                if last & 0x8000 if is_step else last < row:
                    notes.sum_rows.add(row)
        if self._by_script and all(map(_PLACEHOLDER.match, results.values())):
            notes.faults = dict.fromkeys(results, NO_RESULT)
        return notes

    def _records(self, at: int, *kinds: int) -> Iterator[tuple[int, bytes]]:
        """Of one run from its start to its end, less those of the charts that are set in it."""
        found: list[tuple[int, bytes]] = []
        depth = 0
        while at + 4 <= len(self._data):
            kind, size = struct.unpack_from("<HH", self._data, at)
            at += 4 + size
            depth += (kind == _BOF) - (kind == _EOF)
            if depth < 1:
                yield from found
                return
            if depth == 1 and kind in kinds:
                found.append((kind, self._data[at - size : at]))


def _whole(data: bytes) -> int:
    return int.from_bytes(data, "little")
