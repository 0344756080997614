"""Loose cells to a Grid."""

from collections.abc import Iterable
from typing import cast

import polars as pl

from fileloop_assets.readers.grid import CellKind, Grid
from fileloop_assets.readers.workbook.addresses import column_letters
from fileloop_assets.readers.workbook.base import Cells, Notes, Stored
from fileloop_assets.readers.workbook.extent import Extent
from fileloop_assets.readers.workbook.values import Part, render
from fileloop_assets.settings.reading import Limits

# Among so few columns, making room for an empty one costs less than finding it.
_NEAR = 16


def lay_out(
    sheet: str, found: Iterable[Cells], notes: Notes, from_1904: bool, limits: Limits
) -> Grid:
    extent = Extent(sheet, limits)
    used: set[int] = set()
    parts: list[Part] = []
    faults: dict[tuple[int, int], str] = {}
    for stored, frame in found:
        if frame.is_empty():
            continue
        extent.add(frame)
        rows, columns, values = map(frame.get_column, ("row", "column", "value"))
        left, right = cast(int, columns.min()), cast(int, columns.max())
        used.update(range(left, right + 1) if right - left < _NEAR else columns.unique())
        if stored == Stored.FAULT:
            faults.update(zip(zip(rows, columns, strict=True), values, strict=True))
            stored, values = Stored.TEXT, values.clear(len(values))
        parts.extend(render(stored, pl.DataFrame([rows, columns]), values, from_1904))
    extent.finish()
    cells, kinds = _frames(parts, extent, sorted(used))
    merged = tuple(sorted(notes.merged))
    return Grid(sheet, cells, kinds, merged, faults, frozenset(notes.sum_rows), from_1904)


def _frames(
    parts: list[Part], extent: Extent, used: list[int]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The used columns lie end to end in one series. The empty ones share a column of nulls."""
    if not used:
        return pl.DataFrame(), pl.DataFrame()
    height, width = extent.height, extent.width
    size = height * len(used)
    starts = {column: rank * height for rank, column in enumerate(used)}
    start_of = pl.Series([starts.get(column, size) for column in range(width)])
    size += height * (len(used) < width)
    order = pl.Series([None], dtype=pl.UInt32).new_from_index(0, size)
    kinds = pl.Series([CellKind.TEXT.value], dtype=pl.UInt8).new_from_index(0, size)
    rows, columns = pl.concat([places for places, _, _ in parts], rechunk=True).get_columns()
    slots = (start_of.gather(columns) + rows).cast(pl.UInt32)
    order.scatter(slots, pl.int_range(len(slots), dtype=pl.UInt32, eager=True))
    if size - order.null_count() != len(slots):
        raise extent.overlap()
    done = 0
    for _, text, kind in parts:
        if kind != CellKind.TEXT:
            kinds.scatter(slots.slice(done, len(text)), kind.value)
        done += len(text)
    texts = pl.concat([text for _, text, _ in parts], rechunk=True).gather(order)

    def folded(series: pl.Series) -> pl.DataFrame:
        return pl.DataFrame(
            [series.slice(at, height).alias(column_letters(i)) for i, at in enumerate(start_of)]
        )

    return folded(texts), folded(kinds)
