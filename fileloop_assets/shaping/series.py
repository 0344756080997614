"""Ways to spend less on a long column: look at distinct values, or at the few that need it.

Columns travel as nameless Series, since polars reads a name such as `*` or `^a$` as a pattern.
"""

from collections.abc import Callable, Sequence

import polars as pl

_SAMPLE = 2_000


def encoded(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The distinct texts in order of appearance, and the position of each text among them."""
    # Often the first rows show them all, which saves a pass. A spread of rows tells when to try.
    if len(texts) > _SAMPLE * 20:
        early = texts.head(_SAMPLE)
        spread = pl.concat([early, texts.gather_every(len(texts) // _SAMPLE | 1), texts.tail(1)])
        if spread.n_unique() == early.n_unique():
            distinct, codes = _among(texts, early)
            if codes.null_count() == texts.null_count():
                return distinct, codes
    return _among(texts, texts)


def _among(texts: pl.Series, known: pl.Series) -> tuple[pl.Series, pl.Series]:
    distinct = known.unique(maintain_order=True).drop_nulls()
    return distinct, texts.cast(pl.Enum(distinct), strict=False).to_physical().cast(pl.UInt32)


def first_alike(frame: pl.DataFrame) -> pl.Series:
    """For each row, the position of the first row that equals it."""

    def first_by(keys: pl.DataFrame) -> pl.Series:
        return keys.with_row_index("at").select(pl.col("at").first().over(keys.columns))["at"]

    # Grouping by one number is the faster way, and right unless two unlike rows share a hash.
    first = first_by(frame.hash_rows().to_frame("hash"))
    if first.equals(positions(len(first))) or frame[first].equals(frame):
        return first
    return first_by(frame)


def positions(length: int) -> pl.Series:
    return pl.int_range(length, dtype=pl.UInt32, eager=True)


def is_repetitive(texts: pl.Series) -> bool:
    """A guess from a sample. It decides only how fast an answer comes."""
    return len(texts) > _SAMPLE and texts.head(_SAMPLE).n_unique() < _SAMPLE * 0.8


def per_distinct(texts: pl.Series, work: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`work(texts)`, done once for each distinct text when they repeat."""
    if not is_repetitive(texts):
        return work(texts)
    distinct, codes = encoded(texts)
    return work(distinct).gather(codes)


def mapped(texts: pl.Series, work: Callable[[str], object], dtype: pl.DataType) -> pl.Series:
    """A Python function of each distinct text."""
    distinct, codes = encoded(texts)
    return pl.Series([work(text) for text in distinct.to_list()], dtype=dtype).gather(codes)


def patched(
    base: pl.Series, where: pl.Series, texts: pl.Series, work: Callable[[pl.Series], pl.Series]
) -> pl.Series:
    """`base`, with `work` of the texts in place of it where a second look is called for."""
    if not where.any():
        return base
    where = where.fill_null(False)
    if where.all():
        return work(texts)
    found = work(texts.filter(where))
    spots = where.cum_sum().cast(pl.Int64) - 1
    return found.gather(spots.clip(lower_bound=0)).zip_with(where, base)


def repeated(lengths: Sequence[int], start: int = 0) -> pl.Series:
    """`start`, `start + 1`... each as many times as its length says."""
    numbers = pl.Series(range(start, start + len(lengths)), dtype=pl.UInt32)
    if len(lengths) == 1:
        return numbers.new_from_index(0, lengths[0])
    return pl.concat(
        [numbers.new_from_index(at, length) for at, length in enumerate(lengths)], rechunk=True
    )


def blanks(length: int, dtype: pl.DataType | None = None) -> pl.Series:
    return pl.Series([None], dtype=dtype or pl.String()).new_from_index(0, length)
