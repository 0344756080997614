"""The slower read, with python-calamine: each cell with its own kind, whatever lies around it."""

import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from typing import Any, cast

import polars as pl
from python_calamine import CellError

from fileloop_assets.readers.grid import CellKind
from fileloop_assets.readers.workbook import values
from fileloop_assets.readers.workbook.values import DAY, DAY_ZERO, Column

_FIRST_WEEKS = 60 * DAY
_ISO_SPAN = re.compile(r"(-?)PT(?:(\d+)H)?(?:(\d+)M)?(\d+(?:\.\d+)?)S")
_Part = tuple[list[int] | pl.Series, pl.Series, CellKind]


def read_cells(
    cells: Sequence[Any], from_1904: bool, serials: pl.Series | None
) -> tuple[Column, dict[int, str]]:
    """A column, and its error cells by row."""
    rows: dict[type, list[int]] = {}
    for row, cell in enumerate(cells):
        if cell is not None and cell != "":
            rows.setdefault(type(cell), []).append(row)
    errors = {row: cells[row].value for row in rows.pop(CellError, ())}
    column = values.blank_column(len(cells))
    for where, texts, kind in _parts(cells, rows, DAY_ZERO[from_1904], serials):
        column.texts.scatter(where, texts)
        column.kinds.scatter(where, kind.value)
    return column, errors


def with_spans(cells: Sequence[Any]) -> list[Any]:
    """calamine hands an ods duration over as its ISO 8601 text, unless it is a time of day."""

    def span(cell: object) -> object:
        if not (isinstance(cell, str) and (found := _ISO_SPAN.fullmatch(cell))):
            return cell
        hours, minutes, seconds = (float(part or 0) for part in found.groups()[1:])
        return timedelta(hours=hours, minutes=minutes, seconds=seconds) * (-1 if found[1] else 1)

    return list(map(span, cells))


def _parts(
    cells: Sequence[Any], rows: dict[type, list[int]], zero: int, serials: pl.Series | None
) -> Iterator[_Part]:
    """A later part overrides an earlier one."""
    for kind, where in rows.items():
        found = [cells[row] for row in where]
        if kind is str:
            yield where, pl.Series(found, dtype=pl.String), CellKind.TEXT
        elif kind is bool:
            yield where, pl.Series(found).cast(pl.String), CellKind.OTHER
        elif kind in (int, float):
            yield where, values.numbers(pl.Series(found).cast(pl.Float64)), CellKind.NUMBER
        elif kind is timedelta:
            spans = [round(one / timedelta(milliseconds=1)) for one in found]
            yield where, values.clocks(pl.Series(spans)), CellKind.OTHER
        elif kind is time:
            yield where, values.clocks(_rounded(pl.Series(found), 10**6)), CellKind.OTHER
            if serials is not None:
                yield from _below_zero(pl.Series(where), serials.gather(where))
    days, stamps = ([cells[row] for row in rows.get(kind, ())] for kind in (date, datetime))
    if days or stamps:
        counts = pl.Series(days, dtype=pl.Date).to_physical().cast(pl.Int64) * DAY
        counts.append(_rounded(pl.Series(stamps, dtype=pl.Datetime("us")), 1000))
        where = rows.get(date, []) + rows.get(datetime, [])
        low, high = cast(int, counts.min()) - zero, cast(int, counts.max()) - zero
        # calamine dates 24 hours or more in a time format. Such a column never leaves the
        # calendar's first weeks, and a placeholder like 1900-01-01 comes with no times.
        if low >= 0 and high < _FIRST_WEEKS and (stamps or time in rows):
            yield where, values.clocks(counts - zero), CellKind.OTHER
        else:
            yield where, values.moments(counts), CellKind.DATE


def _below_zero(where: pl.Series, serials: pl.Series) -> Iterator[_Part]:
    """python-calamine gives these as times of day. They are hours owed, or no date at all."""
    if (below := serials < 0).any():
        where, serials = where.filter(below), serials.filter(below)
        yield where, values.numbers(serials / DAY), CellKind.NUMBER
        if (hours := (serials > -_FIRST_WEEKS) & (serials % DAY != 0)).any():
            yield where.filter(hours), values.clocks(serials.filter(hours)), CellKind.OTHER


def _rounded(series: pl.Series, per_millisecond: int) -> pl.Series:
    return (series.to_physical() + per_millisecond // 2) // per_millisecond
