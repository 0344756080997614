"""A table's fingerprint: the same for the same rows, in any order and any database's types."""

from collections.abc import Iterable
from typing import NamedTuple

import polars as pl


class Answer(NamedTuple):
    rows: int
    digest: int


def total(answers: Iterable[Answer]) -> Answer:
    rows = digest = 0
    for answer in answers:
        rows, digest = rows + answer.rows, digest + answer.digest
    return Answer(rows, digest)


def fingerprint(frame: pl.DataFrame) -> Answer:
    """Covers each value, the column and row that it is in, and the row's `_file`."""
    names = sorted(name for name in frame.columns if name == "_file" or name[0] != "_")
    values = [_comparable(name, frame.schema[name]) for name in names]
    hashes = frame.select(pl.lit(",".join(names)).alias("_names"), *values).hash_rows()
    return Answer(frame.height, int((hashes // 2**32).sum()))


def _comparable(name: str, dtype: pl.DataType) -> pl.Expr:
    column = pl.col(name)
    if dtype.is_numeric():
        return (column.cast(pl.Float64) * 10_000).round().cast(pl.Int64)
    if name.startswith("day"):
        # pandas has no plain dates, and SQLite has only text.
        moment = column.str.to_datetime() if dtype == pl.String else column
        return moment.cast(pl.Datetime("ms")).to_physical()
    return column.cast(pl.String)
