"""Dates, times of day and timestamps: which texts are one, and what they mean."""

import re
from datetime import UTC, date, datetime
from functools import partial

import polars as pl

from fileloop_assets.shaping import forms
from fileloop_assets.shaping.days import DAY, ORDERS, read_day
from fileloop_assets.shaping.forms import Spelling
from fileloop_assets.shaping.series import blanks, encoded, patched, per_distinct

_SIXTY = "[0-5][0-9]"
_MORNING, _AFTERNOON = "上午|午前|오전", "下午|午後|오후"
_EARLY_HALF = f"{_MORNING}|{_AFTERNOON}"
_HALF = rf"[ap]\.?\s?m\.?|{_EARLY_HALF}"
_COLONS = rf"[0-9]{{1,2}}:{_SIXTY}(?::{_SIXTY}(?:[.,][0-9]+)?)?"
_CLOCK = rf"(?:(?:{_EARLY_HALF}) ?{_COLONS}|{_COLONS}(?:\s?(?:{_HALF}|uhr))?)"
# 10.15.30 may be a version and 10.20.30.100 an address, so dots need more to speak for a clock.
_DOTS = (
    rf"[0-9]{{1,2}}\.{_SIXTY}"
    rf"(?:\.{_SIXTY}[.,][0-9]{{6,9}}|(?:\.{_SIXTY}(?:[.,][0-9]+)?)?\s?(?:{_HALF}|uhr))"
)
_UNITS = (
    rf"(?:(?:{_EARLY_HALF}) ?)?[0-9]{{1,2}}[时時点시] ?[0-5]?[0-9][分분](?: ?[0-5]?[0-9][秒초])?"
)
_ZONE = rf" ?(?:z|(?:utc|gmt)(?:[-+][0-9](?::{_SIXTY})?)?|(?:utc|gmt)?[-+][01][0-9]:?(?:{_SIXTY})?)"
_GAP = ",? +(?:at )?"
AFTER_DAY = (
    rf"(?:(?:t|日|{_GAP})(?:{_CLOCK}|{_UNITS})|(?:-|{_GAP}){_DOTS}"
    rf"|:[0-9]{{2}}:{_SIXTY}:{_SIXTY}(?:\.[0-9]+)?)(?:{_ZONE})?"
)
"""What makes a day a timestamp, for Python and polars alike. Match it in any letter case."""
MOMENT = rf"(?i:{DAY}(?:{AFTER_DAY})?|{_CLOCK})"

# Only texts that MOMENT took get here, so this need not be strict.
_CLOCK_PARTS = (
    rf"(?i)(?<early>{_EARLY_HALF})? ?(?<hour>[0-9]{{1,2}})[:.时時点시] ?(?<minute>[0-9]{{1,2}})"
    r"(?:[:.分분] ?(?:(?<second>[0-9]{1,2})(?:[.,](?<fraction>[0-9]+)|[秒초])?)?)?"
    rf"(?:\s?(?:(?<half>{_HALF})|uhr))?"
    r"(?<zone> ?(?:z|utc|gmt)| ?(?:utc|gmt)?(?<hours>[-+][0-9]{1,2}):?(?<minutes>[0-9]{2})?)?$"
)
_SPAN = r"^,? +[0-9]+:[0-9]{2}-[0-9]{2}:[0-9]{2}$"  # 08:30-09:30 is an hour, with no offset

_ISO_DAY = r"^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}"
_ISO_CLOCK = r"[T ][0-9]{2}:[0-9]{2}:[0-5][0-9]"
_ISO_FRACTION = r"\.[0-9]{1,6}"
_ISO_ZONE = r"(?:Z|[-+][01][0-9]:[0-5][0-9])$"
_ISO = {
    "%Y-%m-%d": f"{_ISO_DAY}$",
    "%Y-%m-%d %H:%M:%S": f"{_ISO_DAY}{_ISO_CLOCK}$",
    "%Y-%m-%d %H:%M:%S%.f": f"{_ISO_DAY}{_ISO_CLOCK}{_ISO_FRACTION}$",
    "%Y-%m-%d %H:%M:%S%.f%#z": f"{_ISO_DAY}{_ISO_CLOCK}(?:{_ISO_FRACTION})?{_ISO_ZONE}",
}
_MICROS = 1_000_000
_DAY_MICROS = 86_400 * _MICROS
_EPOCHS = {forms.SERIAL_1900: date(1899, 12, 30), forms.SERIAL_1904: date(1904, 1, 1)}


def classify(texts: pl.Series) -> pl.Series:
    """The form of each text that matches MOMENT; null where there is no such day or time."""
    micros = _iso(texts)
    zoned = texts.str.contains(_ISO_ZONE)
    form = _kind(micros, zoned)
    return patched(form, micros.is_null(), texts, _spelled_form)


def formatted(texts: pl.Series, formats: tuple[str, ...]) -> pl.Series:
    """The form of each text that one of the strftime patterns takes, else null."""
    form = blanks(len(texts), pl.Int32())
    for pattern in formats:
        micros = _by_format(texts, pattern)
        zoned = pl.Series(["%z" in pattern.replace(":", "").replace("#", "")])
        kind = _kind(micros, zoned.new_from_index(0, len(texts)))
        form = form.fill_null(kind)
    return form


def check_format(pattern: str) -> None:
    """Raises unless the pattern can read a date that it wrote."""
    sample = pl.Series([datetime(2024, 11, 30, tzinfo=UTC)]).dt.to_string(
        pattern.replace("%#z", "%z").replace(".%f", "%.f")
    )
    if "%" not in pattern or formatted(sample, (pattern,)).has_nulls():
        raise ValueError("it must be a strftime pattern with a year, such as %d/%m/%Y")


def to_micros(texts: pl.Series, spelling: Spelling) -> pl.Series:
    """Microseconds since 1970, in UTC if there is an offset; for a time of day, since midnight."""
    order = spelling.order or ORDERS[0]

    def spelled(rest: pl.Series) -> pl.Series:
        day = pl.col(order).cast(pl.Int64) * _DAY_MICROS
        micros = pl.when("dated").then(day).otherwise(0) + pl.col("clock") - pl.col("offset")
        return _taken_apart(rest).select(micros).to_series()

    def work(distinct: pl.Series) -> pl.Series:
        micros = blanks(len(distinct), pl.Int64())
        for pattern in spelling.formats:
            micros = micros.fill_null(_by_format(distinct, pattern))
        for mark, epoch in _EPOCHS.items():
            if (serial := distinct.str.starts_with(mark)).any():
                days = distinct.str.strip_prefix(mark).cast(pl.Float64, strict=False)
                millis = (days * 86_400_000).round().cast(pl.Int64, strict=False)
                since = millis * 1_000 + (epoch - date(1970, 1, 1)).days * _DAY_MICROS
                micros = since.zip_with(serial.fill_null(False), micros)
        micros = micros.fill_null(_iso(distinct))
        return patched(micros, micros.is_null() & distinct.is_not_null(), distinct, spelled)

    return per_distinct(texts, work)


def _kind(micros: pl.Series, zoned: pl.Series) -> pl.Series:
    kind = (
        pl.when(zoned).then(forms.INSTANT)
        .when(micros % _DAY_MICROS == 0).then(forms.DATE)
        .otherwise(forms.TIMESTAMP)
    )  # fmt: skip
    return pl.select(pl.when(micros.is_not_null()).then(kind)).to_series()


def _iso(texts: pl.Series) -> pl.Series:
    """Most values are ISO, which polars reads without taking them apart. Null for the rest."""

    def parsed(pattern: str, iso: pl.Series) -> pl.Series:
        spaced = iso.str.replace("T", " ", literal=True)
        found = spaced.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
        return found.to_physical()

    micros = blanks(len(texts), pl.Int64())
    for pattern, shape in _ISO.items():
        if micros.null_count() > texts.null_count():
            micros = patched(micros, texts.str.contains(shape), texts, partial(parsed, pattern))
    return micros


def _by_format(texts: pl.Series, pattern: str) -> pl.Series:
    pattern = pattern.replace(".%f", "%.f")  # Python's way to write a fraction
    if re.search("%-?[mbB]", pattern) and not re.search("%-?[de]", pattern):
        texts, pattern = texts + " 1", pattern + " %d"  # a month stands for its first day
    found = texts.str.to_datetime(pattern, time_unit="us", strict=False)
    # polars lets %Y take "24" and %m%d take "131", which would make dates of short numbers.
    sure = found.dt.year().is_between(1_000, 9_999)
    if "%Y%m" in pattern or "%m%d" in pattern or "%d%m" in pattern:
        sure = sure & (found.dt.to_string(pattern).str.len_bytes() == texts.str.len_bytes())
    return found.to_physical().set(~sure.fill_null(False), None)


def _spelled_form(texts: pl.Series) -> pl.Series:
    days = [pl.col(order) for order in ORDERS]
    kind = (
        pl.when(~pl.col("dated")).then(forms.TIME)
        .when("zoned").then(forms.INSTANT)
        .when(pl.col("clock") == 0).then(forms.DATE)
        .otherwise(forms.TIMESTAMP)
    )  # fmt: skip
    flags = {
        forms.OPEN_ORDER: pl.min_horizontal(days) != pl.max_horizontal(days),
        forms.INEXACT: pl.col("inexact"),
        **{
            bit: pl.col("dated") & pl.col(order).is_null() for order, bit in forms.RULES_OUT.items()
        },
    }
    form = kind + pl.sum_horizontal(flag.cast(pl.Int32) * bit for bit, flag in flags.items())
    real = pl.col("clock").is_not_null() & (~pl.col("dated") | pl.coalesce(days).is_not_null())
    return _taken_apart(texts).select(pl.when(real).then(form).cast(pl.Int32)).to_series()


def _taken_apart(texts: pl.Series) -> pl.DataFrame:
    """The day under each order, and the clock and offset in microseconds."""
    text = pl.col("text")
    cut = text.str.find(rf"(?i)^{_CLOCK}$|{AFTER_DAY}$").fill_null(text.str.len_chars())
    halves = texts.to_frame("text").with_columns(cut=cut)
    halves = halves.select(
        day=text.str.head("cut"), clock=text.str.slice("cut"), dated=pl.col("cut") > 0
    )
    distinct, codes = encoded(halves["day"])
    read = [read_day(day) for day in distinct.to_list()]
    days = pl.DataFrame(read, schema=dict.fromkeys(ORDERS, pl.Date), orient="row")[codes]
    clocks = per_distinct(halves["clock"], _clocks).struct.unnest()
    return days.hstack(clocks).with_columns(halves["dated"])


def _clocks(texts: pl.Series) -> pl.Series:
    def number(group: str) -> pl.Expr:
        return pl.col(group).cast(pl.Int64).fill_null(0)

    half, fraction = pl.coalesce("early", "half"), pl.col("fraction")
    afternoon = half.str.contains(f"[pP]|{_AFTERNOON}")
    hour = (
        pl.when(texts.str.contains(_SPAN)).then(None)
        .when(half.is_null() & (number("hour") < 24)).then(number("hour"))
        .when(half.is_not_null() & (number("hour") <= 12))
        .then(number("hour") % 12 + afternoon.cast(pl.Int64) * 12)
    )  # fmt: skip
    micros = fraction.str.head(6).str.pad_end(6, "0").cast(pl.Int64).fill_null(0)
    sign = pl.when(pl.col("hours").str.starts_with("-")).then(-1).otherwise(1)
    groups = texts.str.extract_groups(_CLOCK_PARTS).struct.unnest()
    return groups.select(
        clock=((hour * 60 + number("minute")) * 60 + number("second")) * _MICROS + micros,
        offset=(number("hours") * 60 + sign * number("minutes")) * 60 * _MICROS,
        zoned=pl.col("zone").is_not_null(),
        inexact=fraction.str.slice(6).str.contains("[1-9]").fill_null(False),
    ).to_struct()
