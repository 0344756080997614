"""Loose cells to a Grid, within the limit on a sheet's size."""

from collections.abc import Iterable
from typing import cast

import polars as pl

from fileloop_assets.errors import BadFile
from fileloop_assets.readers.grid import CellKind, Grid
from fileloop_assets.readers.workbook.addresses import address, column_letters
from fileloop_assets.readers.workbook.base import Notes, Stored, damaged
from fileloop_assets.readers.workbook.values import Part, render
from fileloop_assets.settings.reading import Limits

# Three letters name no more columns than this, and no spreadsheet program has as many.
_MOST_COLUMNS = 18_278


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
    sheet: str, batches: Iterable[pl.DataFrame], notes: Notes, from_1904: bool, limits: Limits
) -> Grid:
    """The extent comes from the cells themselves: what a file declares is often wrong."""
    height = width = count = 0
    used: set[int] = set()
    parts: list[Part] = []
    faults: dict[tuple[int, int], str] = {}
    for batch in batches:
        if batch.is_empty():
            continue
        rows, columns = batch.get_column("row"), batch.get_column("column")
        used.update(columns.unique().to_list())
        height, width = max(height, cast(int, rows.max()) + 1), max(used) + 1
        check_extent(sheet, height, width, limits)
        count += batch.height
        if count > height * len(used):
            raise _twice(sheet)
        places = rows * _MOST_COLUMNS + columns
        ways, values = batch.get_column("stored"), batch.get_column("value")
        for stored in ways.unique().to_list():
            chosen = (ways == stored).arg_true()
            where, what = places.gather(chosen), values.gather(chosen)
            if stored == Stored.FAULT:
                faults.update(zip((divmod(p, _MOST_COLUMNS) for p in where), what, strict=True))
            else:
                parts.extend(render(Stored(stored), where, what, from_1904))
    cells, kinds = _frames(sheet, parts, height, sorted(used))
    merged = tuple(sorted(notes.merged))
    return Grid(sheet, cells, kinds, merged, faults, frozenset(notes.sum_rows), from_1904)


def _frames(
    sheet: str, parts: list[Part], height: int, used: list[int]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Only columns with values take room: the empty ones share one column of nulls."""
    if not used:
        return pl.DataFrame(), pl.DataFrame()
    width = used[-1] + 1
    no_text = pl.Series(dtype=pl.String).extend_constant(None, height)
    no_kind = pl.Series(dtype=pl.UInt8).extend_constant(CellKind.TEXT.value, height)
    texts, kinds = [no_text] * width, [no_kind] * width
    if parts:
        starts = pl.Series(dtype=pl.Int64).extend_constant(0, width)
        starts.scatter(used, pl.Series(range(0, height * len(used), height)))
        all_kinds = no_kind.new_from_index(0, height * len(used))
        order = pl.Series(dtype=pl.UInt32).extend_constant(None, height * len(used))
        count = 0
        for places, _, kind in parts:
            slots = starts.gather(places % _MOST_COLUMNS) + places // _MOST_COLUMNS
            numbers = pl.int_range(count, count + len(slots), dtype=pl.UInt32, eager=True)
            order.scatter(slots, numbers)
            if kind != CellKind.TEXT:
                all_kinds.scatter(slots, kind.value)
            count += len(slots)
        if len(order) - order.null_count() != count:
            raise _twice(sheet)
        all_texts = pl.concat([text for _, text, _ in parts], rechunk=True).gather(order)
        for rank, column in enumerate(used):
            texts[column] = all_texts.slice(rank * height, height)
            kinds[column] = all_kinds.slice(rank * height, height)
    names = [column_letters(column) for column in range(width)]
    return (
        pl.DataFrame([text.alias(name) for name, text in zip(names, texts, strict=True)]),
        pl.DataFrame([kind.alias(name) for name, kind in zip(names, kinds, strict=True)]),
    )


def _twice(sheet: str) -> BadFile:
    return damaged(f'sheet "{sheet}" gives two values for one cell')
