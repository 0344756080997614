"""An open workbook: calamine's values and a scan's notes, put together as a Grid."""

import io
import struct
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import time
from functools import cached_property
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import fastexcel
import polars as pl
import python_calamine as calamine

from fileloop_assets.readers.grid import Grid
from fileloop_assets.readers.workbook.base import Notes, Scan, SheetInfo, damaged, locked
from fileloop_assets.readers.workbook.by_cell import read_cells, with_spans
from fileloop_assets.readers.workbook.by_column import read_columns, read_serials
from fileloop_assets.readers.workbook.extent import check_extent
from fileloop_assets.readers.workbook.layout import lay_out, restore_digits
from fileloop_assets.readers.workbook.ods import Ods
from fileloop_assets.readers.workbook.values import Column
from fileloop_assets.readers.workbook.xlsx import Xlsx
from fileloop_assets.settings.reading import Limits

_SIGNS_OF_DAMAGE = (
    *(ArithmeticError, EOFError, LookupError, NotImplementedError, OSError, ValueError),
    *(BadZipFile, ParseError, struct.error, zlib.error),
    *(calamine.CalamineError, fastexcel.FastExcelError, pl.exceptions.PolarsError),
)


class Workbook:
    """Worksheets by name. It holds no file open, so it needs no closing."""

    def __init__(self, data: bytes, scan: Scan, limits: Limits) -> None:
        self._data, self._scan, self._limits = data, scan, limits
        # Opening an xlsx in a second library would parse its shared text twice.
        self.sheets = scan.sheets if isinstance(scan, Xlsx) else self._worksheets()

    def grid(self, name: str) -> Grid:
        scan = self._scan
        with reading():
            notes = scan.notes(name)
            quick = read_columns(self._by_column, name, scan.from_1904) if notes.headed else None
            columns = dict(enumerate(quick)) if quick else self._cell_by_cell(name, notes)
            if isinstance(scan, Xlsx):
                restore_digits(columns, lambda: scan.long_numbers(name))
            return lay_out(name, columns, notes, scan.from_1904, self._limits)

    def has_data(self, name: str) -> bool:
        """Whether any cell holds something."""
        with reading():
            if isinstance(self._scan, Xlsx):
                return self._scan.has_data(name)
            return self._by_cell.get_sheet_by_name(name, load_merged_cells=False).end is not None

    @cached_property
    def _by_column(self) -> fastexcel.ExcelReader:
        return fastexcel.read_excel(self._data)

    @cached_property
    def _by_cell(self) -> calamine.CalamineWorkbook:
        return calamine.load_workbook(io.BytesIO(self._data))

    def _worksheets(self) -> tuple[SheetInfo, ...]:
        return tuple(
            SheetInfo(sheet.name, sheet.visible == calamine.SheetVisibleEnum.Visible)
            for sheet in self._by_cell.sheets_metadata
            if sheet.typ == calamine.SheetTypeEnum.WorkSheet
        )

    def _cell_by_cell(self, name: str, notes: Notes) -> dict[int, Column]:
        """The columns that hold anything. Error cells and merged ranges go into `notes`."""
        sheet = self._by_cell.get_sheet_by_name(name, load_merged_cells=notes.merged is None)
        if notes.merged is None:
            notes.merged = [(*first, *last) for first, last in sheet.merged_cell_ranges]
        height, width = (last + 1 for last in sheet.end or (-1, -1))
        check_extent(name, height, width, height * width, self._limits)
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
        del sheet
        for row, column in notes.booleans:
            rows[row][column] = bool(rows[row][column])
        filled = {
            at: with_spans(cells) if isinstance(self._scan, Ods) else cells
            for at, cells in enumerate(zip(*rows, strict=True))
            if cells.count(None) < height
        }
        del rows
        from_1904, columns = self._scan.from_1904, {}
        timed = {at for at in filled if notes.negatives and _holds_times(filled[at])}
        serials = read_serials(self._by_column, name, timed, from_1904) if timed else {}
        for at, cells in filled.items():
            columns[at], errors = read_cells(cells, from_1904, serials.get(at))
            notes.faults |= {(row, at): error for row, error in errors.items()}
        return columns


def _holds_times(cells: Sequence[object]) -> bool:
    """Not beside a vast number, which makes fastexcel panic when it is read as a moment."""
    return time in map(type, cells) and all(abs(c) < 1e10 for c in cells if isinstance(c, float))


@contextmanager
def reading() -> Iterator[None]:
    """Turns a library's failure into a BadFile."""
    try:
        yield
    except calamine.PasswordError:
        raise locked() from None
    except BaseException as error:
        # A panic in Rust is no Exception, and its class cannot be imported.
        if isinstance(error, _SIGNS_OF_DAMAGE) or type(error).__name__ == "PanicException":
            raise damaged(str(error).partition("\n")[0][:120] or "it ends early") from error
        raise
