"""Whether a row's numbers are the sums of the rows above it."""

from collections.abc import Callable, Iterator
from decimal import Decimal

import polars as pl

from fileloop_assets.readers import looks
from fileloop_assets.readers.looks import kinds
from fileloop_assets.readers.source import FIELDS, Row, above
from fileloop_assets.shaping import numbers
from fileloop_assets.shaping.cells import ROW
from fileloop_assets.shaping.forms import MARKS, Spelling

STARS = r"^\s*\*+\s*$"  # SAP's label for a total
AMOUNTS = {looks.NUMBER, looks.YEAR}
_MOST_AMOUNTS = 12

Frames = Callable[[], Iterator[pl.DataFrame]]


def adds_up(total: Row, frames: Frames, *, every: bool = False, all_rows: bool = False) -> bool:
    """Whether some number in the row, or each, sums those above it.

    Subtotals may be left out of the sum, except under `all_rows`.
    """
    # What stands before the label, such as a row's number, is no amount.
    label = next((at for at, text in enumerate(total.cells) if looks.mentions_total([text])), 0)
    numeric = [at for at, sort in enumerate(kinds(total.cells)) if sort in AMOUNTS]
    amounts = [at for at in numeric if at >= label] or numeric
    sums: dict[tuple[int, str, bool], float] = {}
    rows = 0
    for frame in frames():
        frame = above(frame, total.number)
        columns, is_subtotal = _cells(frame), _is_subtotal(frame)
        rows += frame.height
        for at in (at for at in amounts[:_MOST_AMOUNTS] if at < len(columns)):
            for mark in ".,":
                values = _amounts(columns[at], mark)
                plain = values if all_rows else values.filter(~is_subtotal)
                for key, some in (((at, mark, True), values), ((at, mark, False), plain)):
                    sums[key] = sums.get(key, 0) + float(some.sum())
    # Beside the bare word "Total", a balance of zero and rounded whole numbers count as well.
    sure = any(map(looks.is_total_label, total.cells))
    fitting: dict[int, float] = {}
    for (at, mark, _), found in sums.items():
        stated = _amounts(pl.Series([total.cells[at]]), mark)[0]
        if stated is not None and abs(found - stated) <= _slack(stated, rows, sure):
            fitting[at] = stated
    if every and len(fitting) < len(amounts[:_MOST_AMOUNTS]):
        return False
    return any(fitting.values()) or (sure and rows > 1 and len(fitting) == len(amounts) > 0)


def first_subtotal(total: Row, frames: Frames) -> int | None:
    """The number of the first row that a total leaves out, as it is labelled a total too."""
    for frame in frames():
        frame = above(frame, total.number)
        if found := frame[ROW].filter(_is_subtotal(frame)).head(1).to_list():
            return None if adds_up(total, frames, all_rows=True) else int(found[0])
    return None


def _cells(frame: pl.DataFrame) -> list[pl.Series]:
    return [one.alias("") for one in frame.get_columns()[1:] if one.name != FIELDS]


def _is_subtotal(frame: pl.DataFrame) -> pl.Series:
    columns = _cells(frame)
    worded = pl.select(pl.any_horizontal(one.str.contains(looks.TOTAL) for one in columns))
    return (worded.to_series() | columns[0].str.contains(STARS)).fill_null(False)


def _amounts(texts: pl.Series, mark: str) -> pl.Series:
    spelling = Spelling("double", mark)
    texts = texts.str.strip_chars()
    known = numbers.classify(texts.str.strip_chars_start(MARKS).fill_null(""), spelling)["form"]
    return numbers.to_plain(texts.set(known.is_null(), None), spelling).cast(
        pl.Float64, strict=False
    )


def _slack(stated: float, rows: int, whole_too: bool) -> float:
    """Amounts that were each rounded may miss their total by a little."""
    places = max(0, -int(Decimal(repr(stated)).normalize().as_tuple().exponent))
    rounding = 10.0**-places * min(rows, 10) / 2 if places or whole_too else 0
    return max(min(rounding, abs(stated) / 100), abs(stated) * 1e-9 if stated else 1e-6)
