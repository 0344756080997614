"""Finds the values that a column would round, cut or refuse, before the database sees them."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import TypeVar

import polars as pl

from fileloop_assets.dtypes import dtype_of
from fileloop_assets.names import FILE_COLUMN, VERSION_COLUMN
from fileloop_assets.records import VersionId
from fileloop_assets.targets.columns import Column
from fileloop_assets.targets.database import Database

Values = TypeVar("Values", pl.Series, pl.Expr)
Check = tuple[str, pl.Expr, str]
"""A column, which of its values are at fault, and what to say after naming one."""


def by_position(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with plain names, since polars reads a name such as ^a$ or * as a pattern."""
    return pl.DataFrame([series.alias(f"c{at}") for at, series in enumerate(frame.get_columns())])


def typed(frame: pl.DataFrame, columns: Sequence[Column]) -> pl.DataFrame:
    pairs = zip(frame.get_columns(), columns, strict=True)
    return pl.DataFrame([_cast(one, one.dtype, dtype_of(column.type)) for one, column in pairs])


def _cast(values: Values, dtype: pl.DataType, wanted: pl.DataType) -> Values:
    """Null where a value does not fit. Straight to a decimal, polars would raise instead."""
    if dtype != wanted and wanted.is_decimal():
        values = values.cast(pl.String)
    return values.cast(wanted, strict=False)


def faults(
    db: Database, frame: pl.DataFrame, columns: Mapping[str, Column], key: Sequence[str]
) -> dict[VersionId, str]:
    """One reason for each version in the frame that has a value which does not fit."""
    if absent := [name for name in key if name not in frame.columns]:
        return {one: f"{one.file}: {blank_key(absent[0])}" for one in versions_in(frame)}
    checks = [
        (name, mask, words)
        for at, (name, dtype) in enumerate(frame.schema.items())
        if name in columns
        for mask, words in _checks(db, pl.nth(at), dtype, columns[name], name in key)
    ]
    return offenders(frame, checks)


def offenders(frame: pl.DataFrame, checks: Sequence[Check]) -> dict[VersionId, str]:
    if not checks:
        return {}
    plain = by_position(frame)
    masks = plain.select(mask.alias(str(at)) for at, (_, mask, _) in enumerate(checks))
    reasons: dict[VersionId, str] = {}
    for (name, _, words), mask in zip(checks, masks.get_columns(), strict=True):
        if not mask.any():
            continue
        value = frame[name].filter(mask)
        if value.dtype == pl.Null or value.dtype.is_temporal():
            value = value.cast(pl.String)  # Python has no year 0 or 10,000
        bad = frame.select(FILE_COLUMN, VERSION_COLUMN).filter(mask).with_columns(value=value)
        first = bad.unique([FILE_COLUMN, VERSION_COLUMN], keep="first", maintain_order=True)
        for file, version, one in first.iter_rows():
            reason = f'{file}: column "{name}" holds {shown(one)}, {words}'
            reasons.setdefault(VersionId(file, version), reason)
    return reasons


def versions_in(frame: pl.DataFrame) -> list[VersionId]:
    pairs = frame.select(FILE_COLUMN, VERSION_COLUMN).unique(maintain_order=True)
    return [VersionId(*row) for row in pairs.iter_rows()]


def shown(value: object) -> str:
    if value is None:
        return "a blank"
    text = str(value).replace("\0", r"\0")
    return f'"{text[:60]}..."' if len(text) > 60 else f'"{text}"'


def blank_key(name: str) -> str:
    return f'it has no values for "{name}", which is part of target.key. Add them, or change that.'


def _checks(
    db: Database, value: pl.Expr, dtype: pl.DataType, column: Column, in_key: bool
) -> Iterator[tuple[pl.Expr, str]]:
    narrow = (
        f"which its type in the table, {column.declared.split(' COLLATE')[0]}, cannot hold "
        "exactly. Correct the file, or widen the column."
    )
    alien = f"which {db.product} cannot store. Correct the file, or list it in read.null_values."
    if in_key:
        yield value.is_null(), "but it is part of target.key. Fill it in, or change target.key."
    elif column.required:
        yield value.is_null(), "but the table requires a value. Fill it in, or allow nulls."
    if dtype == pl.Null:
        return
    wanted = dtype_of(column.type)
    if dtype != wanted:
        given, value = value, _cast(value, dtype, wanted)
        yield given.ne_missing(_cast(value, wanted, dtype)), narrow
    capacity = db.capacity(column.declared)
    if capacity.lowest is not None:
        yield value < capacity.lowest, narrow
    if capacity.highest is not None:
        yield value > capacity.highest, narrow
    if capacity.characters is not None:
        yield value.str.len_chars() > capacity.characters, narrow
    if capacity.single:
        yield value.cast(pl.Float32).cast(pl.String).cast(pl.Float64) != value, narrow
    if capacity.decimals is not None and wanted.is_temporal():
        yield value.dt.microsecond() % 10 ** (6 - capacity.decimals) != 0, narrow
    elif (decimals := capacity.decimals) is not None:
        yield value.map_elements(lambda one: _is_finer(one, decimals), pl.Boolean), narrow
    if wanted == pl.String:
        if not db.holds_nul:
            words = f"with a NUL character, which {db.product} cannot store. Remove it, or "
            yield value.str.contains("\0", literal=True), words + "check read.encoding."
        if in_key and db.longest_key:
            words = f"but {db.product} compares keys of up to {db.longest_key} characters."
            yield value.str.len_chars() > db.longest_key, words + " Change target.key."
    if wanted == pl.Float64 and not db.holds_nan:
        yield value.is_nan(), alien
    if wanted == pl.Float64 and not db.holds_infinity:
        yield value.is_infinite(), alien
    if isinstance(wanted, pl.Date | pl.Datetime) and not db.holds_any_year:
        yield ~value.dt.year().is_between(1, 9999), alien


def _is_finer(number: float, decimals: int) -> bool:
    exponent = Decimal(repr(number)).normalize().as_tuple().exponent
    return number != 0 and isinstance(exponent, int) and -exponent > decimals
