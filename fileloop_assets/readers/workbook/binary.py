"""What xls and xlsb share: fastexcel for their text, and the way they store numbers and errors.

Numbers and dates come from the records, since fastexcel gives a whole column one type and rounds
what does not fit it.
"""

import struct
from collections.abc import Iterable, Iterator

import fastexcel
import polars as pl

from fileloop_assets.readers.workbook.base import Cell, Cells, Stored, damaged, in_batches
from fileloop_assets.readers.workbook.extent import Extent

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


def measured(cells: Iterable[Cell], extent: Extent) -> list[Cells]:
    """Gather a sheet's cells, and refuse one that fastexcel could not lay out in memory."""
    found = []
    for batch in in_batches(cells):
        extent.add(batch.frame)
        found.append(batch)
    extent.finish()
    return found


def with_text(found: list[Cells], sheet: str, reader: fastexcel.ExcelReader) -> Iterator[Cells]:
    """Fill in the text cells of which the records gave only the place, with an empty value."""
    yield from (cells for cells in found if cells.stored != Stored.TEXT)
    if not (frames := [cells.frame for cells in found if cells.stored == Stored.TEXT]):
        return
    places, known = pl.concat(frames), pl.col("value") != ""
    yield Cells(Stored.TEXT, places.filter(known))
    columns = places.filter(~known).select("row", "column").partition_by("column", as_dict=True)
    loaded = reader.load_sheet(
        sheet,
        header_row=None,
        skip_rows=0,
        dtypes="string",
        use_columns=lambda column: (column.absolute_index,) in columns,
    )
    numbers = [column.absolute_index for column in loaded.selected_columns]
    texts = dict(zip(numbers, loaded.to_polars().get_columns(), strict=True))
    for (column,), frame in columns.items():
        stored = texts.get(column, pl.Series(dtype=pl.String))
        values = stored.gather(frame.get_column("row"), null_on_oob=True).alias("value")
        if values.has_nulls():
            raise damaged(f'the text of some cells of sheet "{sheet}" cannot be read')
        yield Cells(Stored.TEXT, frame.hstack([values]).filter(known))
