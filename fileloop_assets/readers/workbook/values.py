"""Numbers, moments and spans of time to the text of a Grid."""

from decimal import Decimal
from typing import NamedTuple, cast

import polars as pl

# Times are rounded to the millisecond, as in Excel: finer digits are noise from counting in days.
DAY = 86_400_000
DAY_ZERO = {False: -25_568 * DAY, True: -24_107 * DAY}
"""The moment of serial 0, by whether serials count from 1904."""
_ROWS_A_DAY = 4


class Column(NamedTuple):
    """From row 1 down: each cell's text, and its CellKind."""

    texts: pl.Series
    kinds: pl.Series


def blank_column(height: int) -> Column:
    texts, kinds = pl.Series([None], dtype=pl.String), pl.Series([0], dtype=pl.UInt8)
    return Column(texts.new_from_index(0, height), kinds.new_from_index(0, height))


def numbers(values: pl.Series) -> pl.Series:
    texts = values.cast(pl.String).str.strip_suffix(".0")
    size = values.abs()
    unusual = (size < 1e-4) | (size >= 1e15)
    if not unusual.any():
        return texts
    extremes = texts.filter(unusual)
    plain = {text: f"{Decimal(text):f}" if float(text) else "0" for text in extremes.unique()}
    return texts.scatter(unusual.arg_true(), extremes.replace_strict(plain))


def moments(since_1970: pl.Series) -> pl.Series:
    days, times = since_1970 // DAY, since_1970 % DAY
    texts = _days(days.cast(pl.Int32))
    if not times.max():
        return texts
    return (texts + " " + clocks(times)).str.strip_suffix(" 00:00:00")


def _days(days: pl.Series) -> pl.Series:
    """Days mostly repeat, and then printing the calendar that they span is less work."""
    first, last = cast(int | None, days.min()), cast(int | None, days.max())
    if first is None or last is None or (last - first + 1) * _ROWS_A_DAY > len(days):
        return days.cast(pl.Date).cast(pl.String)
    return _days(pl.Series(range(first, last + 1), dtype=pl.Int32)).gather(days - first)


def clocks(milliseconds: pl.Series) -> pl.Series:
    """`08:30:00`, and for a duration `36:00:00` or `-01:15:00`."""

    def digits(number: pl.Expr, count: int) -> pl.Expr:
        return number.cast(pl.String).str.zfill(count)

    size = pl.first().abs()
    text = pl.format(
        "{}{}:{}:{}.{}",
        pl.when(pl.first() < 0).then(pl.lit("-")).otherwise(pl.lit("")),
        digits(size // 3_600_000, 2),
        digits(size // 60_000 % 60, 2),
        digits(size // 1000 % 60, 2),
        digits(size % 1000, 3),
    )
    return milliseconds.to_frame().select(text.str.strip_suffix(".000")).to_series()
