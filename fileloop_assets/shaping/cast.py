"""Text to typed values, once the types are settled. What does not convert is an error."""

from collections.abc import Iterator, Mapping
from typing import TypeAlias

import polars as pl

from fileloop_assets.dtypes import dtype_of
from fileloop_assets.records import BLANK, Columns, ColumnType, decimal_size
from fileloop_assets.shaping import forms, moments, numbers
from fileloop_assets.shaping.classify import NULL_WORD, TRUE_WORDS
from fileloop_assets.shaping.forms import Spelling
from fileloop_assets.shaping.outcomes import ITEM, Shaped
from fileloop_assets.shaping.profiles import Profile
from fileloop_assets.shaping.series import blanks, patched

_Way: TypeAlias = tuple[ColumnType, Spelling, int]
"""A type, how its values are spelled, and whether null words or marks are among them."""


def typed(chunk: pl.DataFrame, shaped: Mapping[int, Shaped], columns: Columns) -> pl.DataFrame:
    """The chunk's rows of the files in `shaped`: ITEM, and those of `columns` that it has."""
    present = chunk.get_column(ITEM).unique().to_list()
    items = [item for item in present if item in shaped]
    if len(items) < len(present):
        chunk = chunk.filter(chunk.get_column(ITEM).is_in(items))
    texts = {one.name: one.alias("") for one in chunk.get_columns()}
    owners = texts.pop(ITEM)
    values = converted(
        {name: texts[name] for name in columns if name in texts},
        columns,
        owners,
        {item: shaped[item].columns for item in items},
    )
    return pl.DataFrame({ITEM: owners, **values})


def converted(
    texts: Mapping[str, pl.Series],
    types: Columns,
    owners: pl.Series,
    profiles: Mapping[int, Mapping[str, Profile]],
) -> dict[str, pl.Series]:
    """Columns as those types, each row read by the profiles of its owner."""
    layouts: dict[int, tuple[Mapping[str, Profile], list[int]]] = {}
    for owner, layout in profiles.items():
        layouts.setdefault(id(layout), (layout, []))[1].append(owner)
    done: dict[str, pl.Series] = {}
    alike: dict[_Way, list[str]] = {}
    for name, values in texts.items():
        ways = dict(_ways(name, types[name], list(layouts.values())))
        if len(ways) == 1:
            alike.setdefault(next(iter(ways)), []).append(name)
            continue
        done[name] = blanks(len(values), dtype_of(types[name]))
        for way, some in ways.items():
            theirs = owners.is_in(some)
            done[name] = _converted(values.set(~theirs, None), way).zip_with(theirs, done[name])
    # Like columns go end to end, so that 500 of them cost no more calls than one.
    for way, names in alike.items():
        joined = _converted(pl.concat([texts[name] for name in names], rechunk=False), way)
        done |= {name: joined.slice(at * len(owners), len(owners)) for at, name in enumerate(names)}
    return {name: done[name] for name in texts}


def _ways(
    name: str, kind: ColumnType, layouts: list[tuple[Mapping[str, Profile], list[int]]]
) -> Iterator[tuple[_Way, list[int]]]:
    owners: dict[Spelling, list[int]] = {}
    seen = 0
    for layout, some in layouts:
        if column := layout.get(name):
            seen |= column.form
            owners.setdefault(column.spelling, []).extend(some)
    seen &= forms.WORD | forms.MARKED
    if kind in ("text", BLANK) or not owners:
        yield (kind, Spelling(), seen), []
    else:
        yield from (((kind, spelling, seen), some) for spelling, some in owners.items())


def _converted(texts: pl.Series, way: _Way) -> pl.Series:
    kind, spelling, seen = way
    if kind in ("text", BLANK):
        return texts.str.strip_chars_start(forms.MARKS) if seen else texts
    if seen & forms.WORD:
        texts = texts.set(texts.str.contains(NULL_WORD).fill_null(False), None)
    if texts.null_count() == len(texts):
        return blanks(len(texts), dtype_of(kind))
    if kind == "boolean":
        return texts.str.to_lowercase().is_in(TRUE_WORDS)
    values = _numbers(texts, *way) if forms.is_number(kind) else _moments(texts, kind, spelling)
    if values.null_count() != texts.null_count():
        lost = texts.filter(values.is_null()).drop_nulls()[0]
        raise ValueError(f"{lost!r} was settled as {kind} but does not convert")
    return values


def _numbers(texts: pl.Series, kind: ColumnType, spelling: Spelling, seen: int) -> pl.Series:
    exact = decimal_size(kind)

    def spelled(rest: pl.Series) -> pl.Series:
        plain = numbers.to_plain(rest, spelling)
        if exact:
            return numbers.to_decimal(plain, *exact)
        return (plain.str.replace(r"\.0+$", "") if kind == "bigint" else plain).cast(dtype_of(kind))

    may_round = exact and spelling.declared
    if spelling.decimal == "," or may_round:
        return spelled(texts)
    bare = texts.str.strip_prefix(forms.STORED) if seen & forms.MARKED else texts
    values = bare.cast(dtype_of(kind), strict=False)
    if values.null_count() == texts.null_count():
        return values
    return patched(values, values.is_null() & texts.is_not_null(), texts, spelled)


def _moments(texts: pl.Series, kind: ColumnType, spelling: Spelling) -> pl.Series:
    micros = moments.to_micros(texts, spelling)
    if kind == "time":
        return (micros * 1_000).cast(pl.Time)
    if kind == "date":
        return micros.cast(pl.Datetime("us")).cast(pl.Date)
    return micros.cast(dtype_of(kind))
