"""The quick read, with fastexcel: a table whose columns each hold one kind of value."""

import logging
from typing import cast

import fastexcel
import polars as pl

from fileloop_assets.readers.grid import CellKind
from fileloop_assets.readers.workbook import values
from fileloop_assets.readers.workbook.values import DAY, DAY_ZERO, Column

# It warns of every empty column, which is no news to a user.
logging.getLogger("fastexcel.types.dtype").setLevel(logging.ERROR)

_MADE_UP = "\0"  # marks a name that fastexcel invented: no XML text holds this character
_FIRST_SURE_DAY, _YEAR_10000 = 61 * DAY, 2_932_897 * DAY


def read_columns(reader: fastexcel.ExcelReader, sheet: str, from_1904: bool) -> list[Column] | None:
    """Of a sheet with text in row 1. None if any cell would not come through exactly."""
    try:
        batch, errors = reader.load_sheet(
            sheet,
            schema_sample_rows=None,
            dtype_coercion="strict",
            duplicate_column_separator=_MADE_UP,
            unnamed_column_prefix=_MADE_UP,
        ).to_arrow_with_errors()
    except fastexcel.FastExcelError:
        return None
    if errors or not batch.num_rows or any(not n or _MADE_UP in n for n in batch.schema.names):
        return None
    columns = []
    # polars would take a header such as `*` or `^a$` for a pattern.
    nameless = batch.rename_columns([str(at) for at in range(batch.num_columns)])
    for name, series in zip(batch.schema.names, pl.DataFrame(nameless), strict=True):
        if not (found := _texts(series, DAY_ZERO[from_1904])):
            return None
        texts, kind = found
        pair = pl.Series([CellKind.TEXT.value, kind.value], dtype=pl.UInt8)
        kinds = pair.slice(0, 1).append(pair.new_from_index(1, len(texts)))
        columns.append(Column(pl.Series([name]).append(texts).rechunk(), kinds.rechunk()))
    return columns


def read_serials(
    reader: fastexcel.ExcelReader, sheet: str, column_numbers: set[int], from_1904: bool
) -> dict[int, pl.Series]:
    """The milliseconds since serial 0 of some columns, with their sign."""
    found = reader.load_sheet(
        sheet,
        header_row=None,
        skip_rows=0,
        dtypes="datetime",
        use_columns=lambda column: column.absolute_index in column_numbers,
    )
    return {
        column.absolute_index: series.dt.epoch("ms") - DAY_ZERO[from_1904]
        for column, series in zip(found.selected_columns, found.to_polars(), strict=True)
    }


def _texts(series: pl.Series, zero: int) -> tuple[pl.Series, CellKind] | None:
    if series.dtype == pl.String:
        blank = series == ""
        return series.set(blank, None) if blank.any() else series, CellKind.TEXT
    if series.dtype == pl.Boolean:
        return series.cast(pl.String), CellKind.OTHER
    # fastexcel takes the text "NaN" among numbers for one of them.
    if series.dtype == pl.Float64 and series.is_finite().all():
        return values.numbers(series), CellKind.NUMBER
    if series.dtype == pl.Datetime("ms"):
        counts = series.to_physical()
        low, high = cast(int, counts.min()), cast(int, counts.max())
        if zero + _FIRST_SURE_DAY <= low and high < _YEAR_10000:
            return values.moments(counts), CellKind.DATE
        if zero <= low and high < zero + DAY:
            return values.clocks(counts - zero), CellKind.OTHER
    return None
