"""Combines the source rows that share a cell of a pivot."""

import polars as pl

from fileloop_assets.records import BLANK
from fileloop_assets.settings.reading import Aggregate
from fileloop_assets.shaping import numbers
from fileloop_assets.shaping.cast import converted
from fileloop_assets.shaping.cells import Cells
from fileloop_assets.shaping.profiles import narrowest
from fileloop_assets.shaping.series import blanks
from fileloop_assets.shaping.views import Reading

_VALUE, _AT = pl.col("value"), pl.col("at")


def aggregated(
    cells: Cells,
    reading: Reading,
    name: str,
    how: Aggregate,
    spots: pl.Series,
    sources: pl.Series,
    repeats: bool,
) -> pl.Series:
    """The text of every cell. `spots` has each row's cell, and `sources` one row for each cell.

    Blank values are passed over, so a cell with nothing else is null, or 0 under count.
    """
    texts, size = cells.columns[name].rechunk(), len(sources)
    if how == "count":
        return _per_cell(spots, texts, _VALUE.count(), size).cast(pl.String)
    if how in ("first", "last"):
        at = _AT.filter(_VALUE.is_not_null())
        return texts.gather(_per_cell(spots, texts, at.min() if how == "first" else at.max(), size))
    view = reading.view([cells], [name])
    columns = [one[name] for one in view.columns]
    if how in ("sum", "mean") or any(column.spelling.decimal for column in columns):
        reading.need_numbers(view, name, f"pivot.aggregate {how}")
        kind = reading.exact_type(view, name)
    else:
        kind = narrowest(columns)
        if kind == "text":
            reading.need_numbers(view, name, f"pivot.aggregate {how} (unless all are dates)")
    if kind == BLANK:
        return blanks(size)
    if not repeats and not any(
        column.form & numbers.NOT_PLAIN or column.spelling.declared for column in columns
    ):
        return texts.gather(sources)
    values = converted({name: texts}, {name: kind}, cells.part, dict(enumerate(view.columns)))[name]
    if how in ("min", "max") and not values.dtype.is_numeric():
        best = _VALUE.min() if how == "min" else _VALUE.max()
        return texts.gather(_per_cell(spots, values, _AT.filter(best == _VALUE).min(), size))
    result = {
        "sum": pl.when(_VALUE.count() > 0).then(_VALUE.sum()),
        "mean": pl.when(_VALUE.count() > 0).then(_VALUE.sum().cast(pl.Float64) / _VALUE.count()),
        "min": _VALUE.min(),
        "max": _VALUE.max(),
    }[how]
    return numbers.to_text(_per_cell(spots, values, result, size))


def _per_cell(spots: pl.Series, values: pl.Series, result: pl.Expr, size: int) -> pl.Series:
    frame = pl.DataFrame({"spot": spots, "value": values}).with_row_index("at")
    found = frame.group_by("spot").agg(result=result).with_row_index("at")
    where = blanks(size, pl.UInt32()).scatter(found["spot"], found["at"])
    return found["result"].alias("").gather(where)
