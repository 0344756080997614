"""The form of every value. Each rung of the ladder sees only what the one before left over."""

from collections.abc import Iterator

import polars as pl

from fileloop_assets.shaping import forms, moments, numbers
from fileloop_assets.shaping.forms import Spelling
from fileloop_assets.shaping.series import encoded, is_repetitive, patched

TRUE_WORDS = ("true", "t", "yes", "y", "1", "是")
FALSE_WORDS = ("false", "f", "no", "n", "0", "否")

_END, _WORTH_COLLAPSING = 2_000, 20_000
_WORD = rf"(?i:{'|'.join(forms.NULL_WORDS)})"
NULL_WORD = rf"^{_WORD}$"
_NUMERAL = r"[-+−－＋.,]?[0-9０-９][-+0-9０-９.,．，'’\s]*(?:[eE][-+]?[0-9]+)?"
_NOT_JUST_TEXT = rf"^(?:{_NUMERAL}|{moments.MOMENT}|{_WORD}|(?i:true|false)|#[A-Z¡].*)$"


def tally(values: pl.DataFrame, spelling: Spelling) -> pl.DataFrame:
    """Rows of (slot, at, text) by slot and form: digits, scale, total, and the first `at`."""
    values = values.drop_nulls("text") if values["text"].has_nulls() else values
    found = [
        _grouped(some, _as_stored(measures, mark) if mark else measures)
        for mark, part in _by_mark(_collapsed(values))
        for some, measures in _rungs(part, spelling)
        if some.height
    ]
    return pl.concat(found) if found else pl.DataFrame()


def _collapsed(values: pl.DataFrame) -> pl.DataFrame:
    """Where texts repeat, one row for each in each slot, with the `total` that it stands for."""
    if values.height < _WORTH_COLLAPSING:
        return values
    slots = values["slot"]
    keys = ["text"] if slots.min() == slots.max() else ["slot", "text"]
    # Columns lie end to end, so the first rows do not speak for the last.
    if any(end.n_unique(keys) * 2 > _END for end in (values.tail(_END), values.head(_END))):
        return values
    return values.group_by(keys).agg(pl.exclude(keys).min(), total=pl.len())


def _rungs(values: pl.DataFrame, spelling: Spelling) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    if not values.height:
        return
    plain, rest = _split(values, values["text"].str.contains(numbers.PLAIN))
    if plain.height:
        measures = numbers.measure(plain["text"], spelling.declared)
        yield plain, _as_told(plain["text"], measures, spelling)
    if rest.height and is_repetitive(rest["text"]):
        distinct, codes = encoded(rest["text"])
        measures = _second_look(distinct, spelling)
        yield rest, measures.head(1) if measures.n_unique() == 1 else measures[codes]
        return
    if rest.height and not (spelling.declared or spelling.formats or spelling.thousands):
        rest, text = _split(rest, rest["text"].str.contains(_NOT_JUST_TEXT))
        yield text, pl.select(form=forms.TEXT, digits=0, scale=0)
    if rest.height:
        yield rest, _second_look(rest["text"], spelling)


def _split(values: pl.DataFrame, mask: pl.Series) -> tuple[pl.DataFrame, pl.DataFrame]:
    if mask.all():
        return values, values.clear()
    if not mask.any():
        return values.clear(), values
    return values.filter(mask), values.filter(~mask)


def _by_mark(values: pl.DataFrame) -> list[tuple[str, pl.DataFrame]]:
    """Unmarked values, then those under each mark, with the mark taken off."""
    if str(values["text"].max()) < forms.STORED:
        return [("", values)]
    parts = []
    for mark in forms.MARKS:
        marked, values = _split(values, values["text"].str.starts_with(mark))
        parts.append((mark, marked.with_columns(pl.col("text").str.strip_prefix(mark))))
    return [("", values), *parts]


def _as_stored(measures: pl.DataFrame, mark: str) -> pl.DataFrame:
    """A stored number says nothing of decimal marks, and is at home in a double."""
    form = pl.col("form") & ~(forms.POINT | forms.OPEN_POINT)
    inexact_bigint = (form & (forms.FRACTION | forms.OVERFLOW)) == 0
    form = pl.when(inexact_bigint).then(form).otherwise(form & ~forms.INEXACT)
    serial = 0 if mark == forms.STORED else forms.SERIAL
    return measures.with_columns(form=form | forms.MARKED | serial)


def _second_look(texts: pl.Series, spelling: Spelling) -> pl.DataFrame:
    form = pl.select(
        pl.when(texts.str.contains(NULL_WORD)).then(forms.WORD)
        .when(texts.str.contains("^(?i:true|false)$")).then(forms.BOOLEAN)
        .when(texts.is_in(forms.ERROR_TEXTS)).then(forms.TEXT | forms.ERROR)
    ).to_series()  # fmt: skip
    form = patched(form, texts.str.contains(f"^{moments.MOMENT}$"), texts, moments.classify)
    measures = form.to_frame("form").with_columns(digits=0, scale=0)
    unknown = form.is_null()
    if not forms.is_number(spelling.declared) and not spelling.thousands:
        unknown = unknown & texts.str.contains(f"^{_NUMERAL}$")
    if unknown.any():
        measures = patched(
            measures.to_struct(),
            unknown,
            texts,
            lambda rest: numbers.classify(rest, spelling).to_struct(),
        ).struct.unnest()
    return _as_told(texts, measures.fill_null(forms.TEXT), spelling)


def _as_told(texts: pl.Series, measures: pl.DataFrame, spelling: Spelling) -> pl.DataFrame:
    """The forms once a declared boolean and read.date_format have had their say."""
    form = pl.col("form")
    if spelling.declared == "boolean":
        known = texts.str.to_lowercase().is_in(TRUE_WORDS + FALSE_WORDS)
        return measures.with_columns(form=pl.when(known).then(forms.BOOLEAN).otherwise(form))
    if not spelling.formats:
        return measures
    dated = pl.lit(moments.formatted(texts, spelling.formats))
    return measures.with_columns(
        form=pl.when(dated.is_null()).then(form)
        .when(form & forms.NUMBER != 0).then(form | dated | forms.FORMATTED)
        .otherwise(dated)
    )  # fmt: skip


def _grouped(values: pl.DataFrame, measures: pl.DataFrame) -> pl.DataFrame:
    """`measures` has a row for each value, or one for them all."""
    alike = measures.height != values.height
    columns = [pl.lit(one[0] if alike else one, pl.Int32).alias(one.name) for one in measures]
    total = pl.col("total").sum() if "total" in values else pl.len()
    key = pl.col("slot").cast(pl.Int64) * 2**32 + pl.col("form")
    return (
        values.drop("text")
        .with_columns(columns)
        .group_by(key=key)
        .agg(pl.col("digits").max(), pl.col("scale").max(), pl.col("at").min(), total=total)
        .select(
            slot=pl.col("key") // 2**32,
            form=pl.col("key") % 2**32,
            digits="digits",
            scale="scale",
            total="total",
            at="at",
        )
    )
