"""An xls workbook's text, with its code pages and split records, decoded by fastexcel.

One damaged byte in a record that has nothing to do with text can make fastexcel ask for hundreds
of gigabytes, which ends the process. So it gets a copy that holds the text records and no others.
"""

import struct

import fastexcel
import polars as pl

from fileloop_assets.readers.workbook.base import damaged
from fileloop_assets.readers.workbook.ole import wrapped

BOF, EOF, SHEET, SST, SHARED_TEXT, TEXT = 0x809, 0x0A, 0x85, 0xFC, 0xFD, 0x204
_ROWS = 1 << 16


class Texts:
    """Numbers the text cells as they are added, and decodes them all at once."""

    def __init__(self, excel_97: bool) -> None:
        self._excel_97 = excel_97
        self._globals, self._cells = bytearray(), bytearray()
        self._count = self._shared = 0

    def add_global(self, kind: int, data: bytes) -> None:
        """The code page, the shared strings, or a record that continues them."""
        if kind == SST:
            (self._shared,) = struct.unpack_from("<4xI", data)
        self._globals += _record(kind, data)

    def add(self, kind: int, data: bytes) -> str:
        """`data` is what follows a text record's place. Gives the cell's number."""
        if kind == SHARED_TEXT and int.from_bytes(data[:4], "little") >= self._shared:
            raise damaged("a cell points to text that the file does not hold")
        column, row = divmod(self._count, _ROWS)
        self._cells += struct.pack("<5H", kind, 6 + len(data), row, column, 0) + data
        self._count += 1
        return str(self._count - 1)

    def decoded(self) -> pl.Series:
        if self._shared > len(self._globals):
            raise damaged("it counts more text than it holds")
        version, name = (0x600, b"\x01\0a") if self._excel_97 else (0x500, b"\x01a")
        head = _record(BOF, struct.pack("<HH12x", version, 0x05)) + self._globals
        start = len(head) + len(_record(SHEET, bytes(6) + name) + _record(EOF))
        head += _record(SHEET, struct.pack("<I2x", start) + name) + _record(EOF)
        sheet = _record(BOF, struct.pack("<HH12x", version, 0x10)) + self._cells + _record(EOF)
        reader = fastexcel.read_excel(wrapped("Workbook", head + sheet))
        loaded = reader.load_sheet(0, header_row=None, skip_rows=0, dtypes="string")
        numbers = [column.absolute_index for column in loaded.selected_columns]
        columns = dict(zip(numbers, loaded.to_polars().get_columns(), strict=True))
        texts, nothing = [], pl.Series(dtype=pl.String)
        for number in range(self._count // _ROWS + 1):
            column = columns.get(number, nothing)
            texts.append(column.extend_constant(None, _ROWS - len(column)))
        return pl.concat(texts, rechunk=True)


def _record(kind: int, data: bytes = b"") -> bytes:
    return struct.pack("<HH", kind, len(data)) + data
