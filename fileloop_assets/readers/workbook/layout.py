"""Columns and notes to a Grid."""

from collections.abc import Callable, Iterable
from typing import cast

import polars as pl

from fileloop_assets.readers.grid import CellKind, Grid
from fileloop_assets.readers.workbook.addresses import column_letters
from fileloop_assets.readers.workbook.base import Notes, Place
from fileloop_assets.readers.workbook.extent import check_extent
from fileloop_assets.readers.workbook.values import Column, blank_column
from fileloop_assets.settings.reading import Limits

_SURE_DIGITS = 15


def lay_out(
    sheet: str, columns: dict[int, Column], notes: Notes, from_1904: bool, limits: Limits
) -> Grid:
    """The grid ends with the last value or fault. calamine counts empty text too."""
    ends = {at: _last_filled(texts) for at, (texts, _) in columns.items()}
    corners = [*notes.faults, *((r, at) for at, r in ends.items() if r is not None)]
    height, width = (max((place[i] + 1 for place in corners), default=0) for i in (0, 1))
    filled = len(notes.faults) + sum(texts.count() for texts, _ in columns.values())
    check_extent(sheet, height, width, filled, limits)
    for at, rows in _by_column(notes.faults).items():
        if at in columns:
            texts = columns[at].texts
            texts.scatter([row for row in rows if row < len(texts)], None)
    blank = blank_column(height)

    def frame(side: int) -> pl.DataFrame:
        parts = (_fitted(columns.get(at, blank)[side], height) for at in range(width))
        return pl.DataFrame([part.alias(column_letters(at)) for at, part in enumerate(parts)])

    merged, sums = tuple(sorted(notes.merged or ())), frozenset(notes.sum_rows)
    return Grid(sheet, frame(0), frame(1), merged, notes.faults, sums, from_1904)


def _last_filled(texts: pl.Series) -> int | None:
    if len(texts) and texts[-1] is not None:
        return len(texts) - 1
    return cast(int | None, texts.is_not_null().arg_true().max())


def restore_digits(columns: dict[int, Column], written: Callable[[], dict[Place, str]]) -> None:
    """Some writers store an id of 16 digits or more as a number, and calamine rounds it."""
    if not (stored := [texts for texts, kinds in columns.values() if kinds.max() != CellKind.TEXT]):
        return
    texts = pl.concat(stored, rechunk=False)
    long = texts.filter(texts.str.len_bytes() > _SURE_DIGITS)
    if not long.is_empty() and long.str.contains("^-?[0-9]+$").any():
        digits = written()
        for at, rows in _by_column(digits).items():
            columns[at].texts.scatter(rows, [digits[row, at] for row in rows])


def _by_column(places: Iterable[Place]) -> dict[int, list[int]]:
    rows: dict[int, list[int]] = {}
    for row, column in places:
        rows.setdefault(column, []).append(row)
    return rows


def _fitted(series: pl.Series, height: int) -> pl.Series:
    if (lacking := height - len(series)) > 0:
        return series.extend_constant(None if series.dtype == pl.String else 0, lacking)
    return series.head(height) if lacking else series
