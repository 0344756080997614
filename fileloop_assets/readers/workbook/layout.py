"""Loose cells to a Grid, within the limit on a sheet's size."""

from collections.abc import Iterable
from typing import cast

import polars as pl

from fileloop_assets.errors import BadFile
from fileloop_assets.readers.grid import CellKind, Grid
from fileloop_assets.readers.workbook.addresses import address, column_letters
from fileloop_assets.readers.workbook.base import Cells, Notes, Stored, damaged
from fileloop_assets.readers.workbook.values import Part, render
from fileloop_assets.settings.reading import Limits

# Three letters name no more columns than this, and no spreadsheet program has as many.
_MOST_COLUMNS = 18_278
# Among so few columns, making room for an empty one costs less than finding it.
_NEAR = 16


def check_extent(sheet: str, height: int, width: int, limits: Limits) -> None:
    """Refuse a sheet whose rectangle from A1 is too large to lay out."""
    if width > _MOST_COLUMNS:
        raise damaged(f'sheet "{sheet}" has a cell in column {width:,}')
    if height * width > limits.sheet_cells:
        raise BadFile(
            f'sheet "{sheet}" has values as far as {address(height - 1, width - 1)}, a range of '
            f"{height * width:,} cells. Delete any stray cells to the right of the data or below "
            f"it, or raise limits.sheet_cells from {limits.sheet_cells:,}."
        )


def lay_out(
    sheet: str, found: Iterable[Cells], notes: Notes, from_1904: bool, limits: Limits
) -> Grid:
    """The extent comes from the cells themselves: what a file declares is often wrong."""
    height = width = count = 0
    used: set[int] = set()
    parts: list[Part] = []
    faults: dict[tuple[int, int], str] = {}
    for stored, frame in found:
        if frame.is_empty():
            continue
        rows, columns, values = map(frame.get_column, ("row", "column", "value"))
        left, right = cast(int, columns.min()), cast(int, columns.max())
        height, width = max(height, cast(int, rows.max()) + 1), max(width, right + 1)
        check_extent(sheet, height, width, limits)
        used.update(range(left, right + 1) if right - left < _NEAR else columns.unique())
        count += frame.height
        if count > height * len(used):
            raise _twice(sheet)
        if stored == Stored.FAULT:
            faults.update(zip(zip(rows, columns, strict=True), values, strict=True))
        else:
            parts.extend(render(stored, pl.DataFrame([rows, columns]), values, from_1904))
    cells, kinds = _frames(sheet, parts, height, sorted(used))
    merged = tuple(sorted(notes.merged))
    return Grid(sheet, cells, kinds, merged, faults, frozenset(notes.sum_rows), from_1904)


def _frames(
    sheet: str, parts: list[Part], height: int, used: list[int]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The used columns lie end to end in one series. The empty ones share a column of nulls."""
    if not used:
        return pl.DataFrame(), pl.DataFrame()
    width, size = used[-1] + 1, height * len(used)
    starts = {column: rank * height for rank, column in enumerate(used)}
    start_of = pl.Series([starts.get(column, size) for column in range(width)])
    size += height * (len(used) < width)
    order = pl.Series([None], dtype=pl.UInt32).new_from_index(0, size)
    kinds = pl.Series([CellKind.TEXT.value], dtype=pl.UInt8).new_from_index(0, size)
    count = sum(len(text) for _, text, _ in parts)
    numbers, done = pl.int_range(count, dtype=pl.UInt32, eager=True), 0
    for places, text, kind in parts:
        rows, columns = places.get_columns()
        slots = (start_of.gather(columns) + rows).cast(pl.UInt32)
        order.scatter(slots, numbers.slice(done, len(text)))
        if kind != CellKind.TEXT:
            kinds.scatter(slots, kind.value)
        done += len(text)
    if size - order.null_count() != count:
        raise _twice(sheet)
    chunks = [pl.Series(dtype=pl.String), *(text for _, text, _ in parts)]
    texts = pl.concat(chunks, rechunk=True).gather(order)

    def folded(series: pl.Series) -> pl.DataFrame:
        return pl.DataFrame(
            [series.slice(at, height).alias(column_letters(i)) for i, at in enumerate(start_of)]
        )

    return folded(texts), folded(kinds)


def _twice(sheet: str) -> BadFile:
    return damaged(f'sheet "{sheet}" gives two values for one cell')
