"""A table's end: the trailer, footers that the settings name, and a total that they do not."""

import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal

import polars as pl

from fileloop_assets.errors import BadFile
from fileloop_assets.readers import looks
from fileloop_assets.readers.looks import DATA, bare, kinds
from fileloop_assets.readers.source import FIELDS, Row
from fileloop_assets.shaping import numbers
from fileloop_assets.shaping.cells import ROW
from fileloop_assets.shaping.forms import MARKS, Spelling
from fileloop_assets.shaping.reasons import quoted

_BODY_ROWS = 8
_NOTE_ROWS = 6
_MOST_AMOUNTS = 12
_AMOUNTS = {looks.NUMBER, looks.YEAR}

Frames = Callable[[], Iterator[pl.DataFrame]]


def last_rows(frame: pl.DataFrame, count: int) -> list[Row]:
    """The last rows that are not blank, in order."""
    frame = frame.drop(FIELDS) if FIELDS in frame else frame
    rows = _filled(frame.tail(count + 2))
    if len(rows) < count and frame.height > count + 2:
        filled = pl.any_horizontal(pl.exclude(ROW).str.strip_chars() != "")
        rows = _filled(frame.filter(filled).tail(count))
    return rows[-count:]


def _filled(frame: pl.DataFrame) -> list[Row]:
    rows = (Row(row[0], [text or "" for text in row[1:]]) for row in frame.rows())
    return [row for row in rows if "".join(row.cells).strip()]


def above(frame: pl.DataFrame, number: int) -> pl.DataFrame:
    """The rows before that one. A frame's rows are numbered without gaps."""
    return frame.head(max(0, number - frame.item(0, 0))) if frame.height else frame


def without_footer_rows(frame: pl.DataFrame, count: int, frames: Frames) -> pl.DataFrame:
    rows = last_rows(frame, count + _BODY_ROWS)
    footer, body = rows[-count:], rows[:-count]
    if not footer:
        return frame
    labelled = any(looks.is_footer_label(text) for row in footer for text in row.cells)
    set_off = len(body) > 1 and body[-2].number + 1 == body[-1].number < footer[0].number - 1
    for row in () if set_off else footer[:1] if labelled else footer:
        if _looks_like_data(row, body) and not adds_up(row, frames):
            raise BadFile(
                f"read.footer_rows would leave out row {row.number} ({_shown(row)}), which looks "
                "like data. Set footer_rows in overrides, for just the files that have a footer, "
                "or use read.footer_from. Blank rows do not count as footer rows."
            )
    return above(frame, footer[0].number)


def before_footer(frame: pl.DataFrame, pattern: str) -> pl.DataFrame | None:
    """The rows above the first that the pattern finds, if it finds one."""
    cells = pl.exclude(ROW, FIELDS).str.strip_chars().str.strip_chars_start(MARKS)
    lines = frame.select(pl.concat_str(cells, separator=" ", ignore_nulls=True)).to_series()
    search = re.compile(pattern).search
    at = next((at for at, line in enumerate(lines.to_list()) if line and search(line)), None)
    if at is None:
        return None
    body = last_rows(frame.head(at), _BODY_ROWS)
    pair = last_rows(frame.slice(at, 2), 2)
    if len(pair) == 2 and all(_looks_like_data(row, body) for row in pair):
        raise BadFile(
            f"read.footer_from finds row {pair[0].number} ({_shown(pair[0])}), but that row and "
            "the next look like data. Make the pattern stricter, or set it in overrides."
        )
    return frame.head(at)


def _looks_like_data(row: Row, body: Sequence[Row]) -> bool:
    """Whether the row continues the table: the same columns filled, with the same kinds."""
    own, before = kinds(row.cells), [kinds(one.cells) for one in body]
    if any(map(looks.is_footer_label, row.cells)):
        return False
    if not body:
        return looks.filled(row.cells) > 1 and bool(DATA & set(own))
    if looks.filled(row.cells) == 1 < min(looks.filled(one.cells) for one in body):
        return False
    in_data = {own[at] for at in looks.data_columns(before)}
    if looks.WORD in in_data and not in_data & DATA:
        return False
    always = [own[at] for at in range(len(own)) if all(one[at] != looks.BLANK for one in before)]
    return not always or (always[0] != looks.BLANK and always.count(looks.BLANK) * 2 <= len(always))


def check_no_total(
    frame: pl.DataFrame, frames: Frames, sum_rows: frozenset[int], left_out: int
) -> None:
    """Refuses a last row, notes aside, that is marked as a total and adds up the others."""
    rows = last_rows(frame, _NOTE_ROWS)
    for behind, row in enumerate(reversed(rows), left_out + 1):
        marked = row.number - 1 in sum_rows or looks.mentions_total(row.cells)
        if marked and adds_up(row, frames):
            raise BadFile(
                f"row {row.number} ({_shown(row)}) adds up the rows above it, so loading it would "
                f"count them twice. Set read.footer_rows to {behind} to leave it out, or to 0 to "
                "load it."
            )
        if _AMOUNTS & set(kinds(row.cells)):
            break


def adds_up(total: Row, frames: Frames) -> bool:
    """Whether some number in the row is the sum of those above it, subtotals aside or not."""
    # What stands before the label, such as a row's number, is no amount.
    label = next((at for at, text in enumerate(total.cells) if looks.mentions_total([text])), 0)
    numeric = [at for at, sort in enumerate(kinds(total.cells)) if sort in _AMOUNTS]
    amounts = [at for at in numeric if at >= label] or numeric
    sums: dict[tuple[int, str, bool], float] = {}
    rows = 0
    for frame in frames():
        frame = above(frame, total.number)
        columns = [one.alias("") for one in frame.get_columns()[1:] if one.name != FIELDS]
        subtotals = pl.select(pl.any_horizontal(one.str.contains(looks.TOTAL) for one in columns))
        rows += frame.height
        for at in (at for at in amounts[:_MOST_AMOUNTS] if at < len(columns)):
            for mark in ".,":
                values = _amounts(columns[at], mark)
                plain = values.filter(~subtotals.to_series().fill_null(False))
                for key, some in (((at, mark, True), values), ((at, mark, False), plain)):
                    sums[key] = sums.get(key, 0) + float(some.sum())
    for (at, mark, _), found in sums.items():
        stated = _amounts(pl.Series([total.cells[at]]), mark)[0]
        if stated and abs(found - stated) <= _slack(stated, rows):
            return True
    return False


def _amounts(texts: pl.Series, mark: str) -> pl.Series:
    spelling = Spelling("double", mark)
    texts = texts.str.strip_chars()
    known = numbers.classify(texts.str.strip_chars_start(MARKS).fill_null(""), spelling)["form"]
    return numbers.to_plain(texts.set(known.is_null(), None), spelling).cast(
        pl.Float64, strict=False
    )


def _slack(stated: float, rows: int) -> float:
    """Amounts that were each rounded may miss their total by a little; whole numbers may not."""
    places = -int(Decimal(repr(stated)).normalize().as_tuple().exponent)
    rounding = 10.0**-places * min(rows, 10) / 2 if places > 0 else 0
    return max(min(rounding, abs(stated) / 100), abs(stated) * 1e-9)


def _shown(row: Row) -> str:
    return quoted(", ".join(filter(None, map(bare, row.cells))))
