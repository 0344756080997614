"""The rows of each kind of file, from its number alone, and the table that they should give."""

from datetime import date, datetime
from typing import Any

import polars as pl

INDEX = ["store", "day"]
_WORDS = ["north", "depot", "Größe", "北京", 'a "quoted" note', "late, damaged", "paid", "return"]


def _random(row: pl.Expr, seed: int, below: int) -> pl.Expr:
    """The mixing steps of SplitMix64, so that the data is the same under any version of polars."""
    mixed = row.cast(pl.UInt64) + pl.lit((seed + 1) * 0x9E3779B97F4A7C15 % 2**64, pl.UInt64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = mixed.xor(mixed // 2**shift) * pl.lit(factor, pl.UInt64)
    return (mixed // 2**32 % below).cast(pl.Int64)


def _store(key: pl.Expr) -> pl.Expr:
    return pl.format("store_{}", key.cast(pl.String).str.zfill(4))


def metrics(rows: range, seed: int, names: int = 10, repeats: int = 1) -> pl.DataFrame:
    """One value a row. Every file has the same stores and days, as branches' reports would."""
    row = pl.int_range(rows.start, rows.stop)
    key = row // (names * repeats)
    return pl.select(
        store=_store(key // 28),
        day=pl.lit(date(2024, 1, 1)) + pl.duration(days=key % 28),
        metric=pl.format("metric_{}", row % names),
        value=(_random(row, seed, 1_000_000) / 100).round(2),
    )


def texts(rows: range, seed: int) -> pl.DataFrame:
    row, words = pl.int_range(rows.start, rows.stop), pl.lit(pl.Series(_WORDS))

    def note(number: int) -> pl.Expr:
        picks = (_random(row, seed * 100 + number * 10 + n, len(_WORDS)) for n in range(4))
        return pl.concat_str([*(words.gather(pick) for pick in picks), row], separator=" ")

    return pl.select(store=_store(row % 1000), **{f"note_{n}": note(n) for n in range(8)})


def dates(rows: range, seed: int) -> pl.DataFrame:
    row, start = pl.int_range(rows.start, rows.stop), pl.lit(datetime(2020, 1, 1))
    moments = [start + pl.duration(seconds=_random(row, seed * 10 + n, 10**8)) for n in range(8)]
    return pl.select(
        store=_store(row % 1000),
        **{f"day_{n}": moment.dt.date() for n, moment in enumerate(moments[:4])},
        **{f"day_time_{n}": moment for n, moment in enumerate(moments[4:])},
    )


def pivoted(frame: pl.DataFrame, aggregate: str) -> pl.DataFrame:
    function: Any = {"none": None, "count": "len"}.get(aggregate, aggregate)
    return frame.pivot("metric", index=INDEX, values="value", aggregate_function=function)
