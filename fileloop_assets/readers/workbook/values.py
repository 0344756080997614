"""Stored values to the text of a Grid."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from decimal import Decimal

import polars as pl

from fileloop_assets.readers.grid import CellKind
from fileloop_assets.readers.workbook.base import Stored

# Times are rounded to the millisecond, as in Excel: finer digits are noise from counting in days.
_DAY = 86_400_000
_LEAP_DAY_1900 = 60  # Excel counts a 29 February 1900 that never was
_YEAR_10000 = 2_932_897
_BOOLEANS = {"1": "true", "0": "false", "true": "true", "false": "false"}
_SPAN = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
_CLOCK = re.compile(r"(-?)T?()(\d+):(\d\d)(?::([\d.]+))?Z?")

Part = tuple[pl.DataFrame, pl.Series, CellKind]
"""The places of some cells, their text and their kind."""


def render(
    stored: Stored, places: pl.DataFrame, values: pl.Series, from_1904: bool
) -> Iterator[Part]:
    """The text of cells that are all stored in one way."""
    if stored == Stored.TEXT:
        yield places, values, CellKind.TEXT
    elif stored == Stored.BOOLEAN:
        yield places, values.replace(_BOOLEANS), CellKind.OTHER
    elif stored == Stored.ISO:
        for parse, show, kind in (
            (_iso_moment, _moments, CellKind.DATE),
            (_iso_clock, _clocks, CellKind.OTHER),
        ):
            counts = pl.Series([parse(value) for value in values], dtype=pl.Int64)
            fits = counts.is_not_null()
            yield places.filter(fits), show(counts.filter(fits)), kind
            places, values = places.filter(~fits), values.filter(~fits)
        yield places, values, CellKind.TEXT
    else:
        numbers = values.cast(pl.Float64, strict=False)
        for way in _ways(stored, from_1904):
            fits = way.fits(numbers)
            if fits.all(ignore_nulls=False):
                yield places, way.text(numbers, values), way.kind
                return
            fits = fits.fill_null(False)
            if fits.any():
                text = way.text(numbers.filter(fits), values.filter(fits))
                yield places.filter(fits), text, way.kind
                places = places.filter(~fits)
                numbers, values = numbers.filter(~fits), values.filter(~fits)
        yield places, values, CellKind.TEXT


class _Numbers:
    kind = CellKind.NUMBER

    def fits(self, numbers: pl.Series) -> pl.Series:
        return numbers.is_finite()

    def text(self, numbers: pl.Series, written: pl.Series) -> pl.Series:
        texts = numbers.cast(pl.String).str.strip_suffix(".0")
        size = numbers.abs()
        unusual = (size < 1e-4) | (size >= 2.0**53)
        if not unusual.any():
            return texts
        extremes = written.filter(unusual)
        plain = {value: _plain(value) for value in extremes.unique()}
        return texts.scatter(unusual.arg_true(), extremes.replace_strict(plain))


class _Clocks:
    kind = CellKind.OTHER

    def __init__(self, low: float, high: float) -> None:
        self._low, self._high = low, high

    def fits(self, numbers: pl.Series) -> pl.Series:
        return (numbers >= self._low) & (numbers < self._high)

    def text(self, numbers: pl.Series, written: pl.Series) -> pl.Series:
        return _clocks(_milliseconds(numbers))


class _Dates:
    kind = CellKind.DATE

    def __init__(self, low: int, high: int, serial_of_1970: int) -> None:
        self._low, self._high, self._shift = low, high, serial_of_1970

    def fits(self, numbers: pl.Series) -> pl.Series:
        return (numbers >= self._low) & (numbers < self._high)

    def text(self, numbers: pl.Series, written: pl.Series) -> pl.Series:
        return _moments(_milliseconds(numbers - self._shift))


def _ways(stored: Stored, from_1904: bool) -> Iterator[_Numbers | _Clocks | _Dates]:
    """The ways to show a number in such a format, best first. Each takes the values it can."""
    if stored == Stored.DURATION:
        yield _Clocks(-_YEAR_10000, _YEAR_10000)
    elif stored == Stored.TIME:
        # A time format may hide a date, but one in the calendar's first weeks is a sum of hours.
        yield _Clocks(-_LEAP_DAY_1900, _LEAP_DAY_1900)
    if stored in (Stored.DATE, Stored.TIME):
        if from_1904:
            yield _Dates(0, _YEAR_10000 + 24_107, 24_107)
        else:
            yield _Dates(_LEAP_DAY_1900 + 1, _YEAR_10000 + 25_569, 25_569)
            yield _Dates(1, _LEAP_DAY_1900, 25_568)
            yield _Clocks(0, 1)
    yield _Numbers()


def _plain(written: str) -> str:
    """A number without an exponent. A whole one keeps digits that a double would round."""
    exact = Decimal(written if re.fullmatch(r"-?\d+", written) else repr(float(written)))
    return f"{exact:f}".removesuffix(".0") if exact else "0"


def _milliseconds(days: pl.Series) -> pl.Series:
    return (days * _DAY).round().cast(pl.Int64)


def _moments(since_1970: pl.Series) -> pl.Series:
    days, times = since_1970 // _DAY, since_1970 % _DAY
    texts = days.cast(pl.Int32).cast(pl.Date).cast(pl.String)
    if not times.max():
        return texts
    return (texts + " " + _clocks(times)).str.strip_suffix(" 00:00:00")


def _clocks(milliseconds: pl.Series) -> pl.Series:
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


def _iso_moment(value: str) -> int | None:
    """None for one with an offset, which stays as written. Excel adds a Z that means nothing."""
    try:
        since = datetime.fromisoformat(value.removesuffix("Z")) - datetime(1970, 1, 1)
    except (ValueError, TypeError):
        return None
    return round(since / timedelta(milliseconds=1))


def _iso_clock(value: str) -> int | None:
    if not (found := _SPAN.fullmatch(value) or _CLOCK.fullmatch(value)):
        return None
    days, hours, minutes, seconds = (float(part or 0) for part in found.groups()[1:])
    size = round((((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 1000)
    return -size if found[1] else size
