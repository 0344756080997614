"""How xls and xlsb store numbers, booleans and errors."""

import struct

from fileloop_assets.readers.workbook.base import Cell, Stored

_ERRORS = {
    0x00: "#NULL!",
    0x07: "#DIV/0!",
    0x0F: "#VALUE!",
    0x17: "#REF!",
    0x1D: "#NAME?",
    0x24: "#NUM!",
    0x2A: "#N/A",
    0x2B: "#GETTING_DATA",
}


def flag(row: int, column: int, byte: int, is_error: bool) -> Cell:
    if is_error:
        return Stored.FAULT, row, column, _ERRORS.get(byte, "#ERROR!")
    return Stored.BOOLEAN, row, column, "1" if byte else "0"


def packed_number(bits: int) -> str:
    """An RK number, read as signed: 30 bits of an integer or of a double, perhaps times 100."""
    number = bits >> 2 if bits & 2 else struct.unpack("<d", struct.pack("<4xi", bits & ~3))[0]
    return repr(number / 100 if bits & 1 else number)
