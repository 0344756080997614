"""xlsb: the parts of an xlsx, each as a stream of binary records.

fastexcel gives the text. Numbers and dates come from the records, since it would give a whole
column one type and round what does not fit.
"""

import struct
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import cached_property

import fastexcel
import polars as pl

from fileloop_assets.readers.workbook import binary
from fileloop_assets.readers.workbook.archive import LONGEST_ELEMENT, Archive
from fileloop_assets.readers.workbook.base import (
    Cell,
    Cells,
    Notes,
    SheetInfo,
    Stored,
    damaged,
    in_batches,
)
from fileloop_assets.readers.workbook.extent import Extent
from fileloop_assets.readers.workbook.number_formats import Styles
from fileloop_assets.readers.workbook.totals import XLSB_SUM, sums_above
from fileloop_assets.settings.reading import Limits

_ROW, _RK, _ERROR, _BOOL, _NUMBER, _TEXT, _SHARED_TEXT = 0, 2, 3, 4, 5, 6, 7
_TEXT_FORMULA, _NUMBER_FORMULA, _BOOL_FORMULA, _ERROR_FORMULA = 8, 9, 10, 11
_RICH_TEXT, _SHORT_CELLS = 62, range(12, 19)
_FORMAT, _XF, _END_OF_CELLS, _PROPERTIES, _SHEET = 44, 47, 146, 153, 156
_MERGED, _SHARED_FORMULA, _CELL_XFS, _END_OF_CELL_XFS = 176, 427, 617, 618
_CELL, _WHOLE, _DOUBLE = struct.Struct("<IH"), struct.Struct("<I"), struct.Struct("<d")
_LONGEST_HEADER = 8
_STRINGS = "xl/sharedStrings.bin"


class Xlsb:
    def __init__(self, archive: Archive, part: str, limits: Limits) -> None:
        self._archive, self._limits = archive, limits
        links = archive.links(part)
        self._related = {link.kind: link.part for link in links.values()}
        self._parts: dict[str, str] = {}
        self.from_1904 = False
        sheets = []
        for kind, data in self._records(part):
            if kind == _PROPERTIES:
                self.from_1904 = bool(data[0] & 1)
            elif kind == _SHEET:
                link_id, at = _text(data, 8)
                name, _ = _text(data, at)
                if link_id and links[link_id].kind == "worksheet":
                    self._parts[name] = links[link_id].part
                    sheets.append(SheetInfo(name, data[0] == 0))
        self.sheets = tuple(sheets)

    def has_data(self, sheet: str) -> bool:
        with closing(self._scan(sheet, Notes())) as cells:
            return any(cells)

    def cells(self, sheet: str, notes: Notes) -> Generator[Cells]:
        # fastexcel lays out the whole range, so it comes in only once that is known to be safe.
        extent, texts = Extent(sheet, self._limits), []
        for cells in in_batches(self._scan(sheet, notes)):
            extent.add(cells.frame)
            if cells.stored == Stored.TEXT:
                texts.append(cells.frame)
            else:
                yield cells
        extent.finish()
        if texts:
            yield from _with_text(pl.concat(texts), sheet, self._reader)

    def _scan(self, sheet: str, notes: Notes) -> Generator[Cell]:
        row, ended, styles = 0, False, self._styles
        for kind, data in self._records(self._parts[sheet]):
            if kind == _ROW:
                (row,) = _WHOLE.unpack_from(data)
            elif _RK <= kind <= _ERROR_FORMULA or kind == _RICH_TEXT:
                column, style = _CELL.unpack_from(data)
                if kind == _RK:
                    number = binary.packed_number(*struct.unpack_from("<i", data, 8))
                    yield styles[style], row, column, number
                elif kind in (_NUMBER, _NUMBER_FORMULA):
                    yield styles[style], row, column, repr(_DOUBLE.unpack_from(data, 8)[0])
                    if kind == _NUMBER_FORMULA and sums_above(XLSB_SUM, data[22:], row):
                        notes.sum_rows.add(row)
                elif kind in (_BOOL, _BOOL_FORMULA, _ERROR, _ERROR_FORMULA):
                    yield binary.flag(row, column, data[8], kind in (_ERROR, _ERROR_FORMULA))
                else:
                    # fastexcel passes over the rare cell that holds its own formatted text.
                    yield Stored.TEXT, row, column, _text(data, 9)[0] if kind == _RICH_TEXT else ""
            elif kind == _SHARED_FORMULA and sums_above(XLSB_SUM, data[20:], row):
                notes.sum_rows.add(row)
            elif kind == _MERGED:
                top, bottom, left, right = struct.unpack_from("<4I", data)
                notes.merged.append((top, left, bottom, right))
            elif kind in _SHORT_CELLS:
                raise damaged("its cells are in a short form that Excel does not write")
            ended = ended or kind == _END_OF_CELLS
        if not ended:
            raise damaged(f'sheet "{sheet}" has no end')

    @cached_property
    def _reader(self) -> fastexcel.ExcelReader:
        # fastexcel trusts a record's size with its memory, so these are walked through first.
        if _STRINGS in self._archive:
            for _ in self._records(_STRINGS):
                pass
        return fastexcel.read_excel(self._archive.data)

    @cached_property
    def _styles(self) -> Styles:
        codes, format_ids, of_cells = {}, [], False
        for kind, data in self._records(part) if (part := self._related.get("styles")) else ():
            if kind == _FORMAT:
                codes[struct.unpack_from("<H", data)[0]] = _text(data, 2)[0]
            elif kind in (_CELL_XFS, _END_OF_CELL_XFS):
                of_cells = kind == _CELL_XFS
            elif kind == _XF and of_cells:
                format_ids.append(struct.unpack_from("<2xH", data)[0])
        return Styles(format_ids, codes)

    def _records(self, part: str) -> Iterator[tuple[int, bytes]]:
        """Each record starts with its kind and its size, both in digits of seven bits."""
        data, at = b"", 0
        for piece in self._archive.pieces(part):
            data, at = data[at:] + piece, 0
            padded = data + bytes(_LONGEST_HEADER)
            while at < len(data):
                kind, start = _digits(padded, at)
                size, start = _digits(padded, start)
                if size > LONGEST_ELEMENT:
                    raise damaged("a record has no valid size")
                if start + size > len(data):
                    break
                at = start + size
                yield kind, data[start:at]
        if at < len(data):
            raise damaged("its last record is incomplete")


def _with_text(places: pl.DataFrame, sheet: str, reader: fastexcel.ExcelReader) -> Iterator[Cells]:
    """Fill in the text cells of which the records gave only the place, with an empty value."""
    known = pl.col("value") != ""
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


def _digits(data: bytes, at: int) -> tuple[int, int]:
    number = data[at]
    if number < 0x80:
        return number, at + 1
    number &= 0x7F
    for place in (1, 2, 3):
        number |= (data[at + place] & 0x7F) << 7 * place
        if data[at + place] < 0x80:
            break
    return number, at + place + 1


def _text(data: bytes, at: int) -> tuple[str, int]:
    """The text that starts at a place, and where it ends. A length of -1 means none."""
    end = at + 4 + 2 * max(struct.unpack_from("<i", data, at)[0], 0)
    return data[at + 4 : end].decode("utf-16-le"), end
