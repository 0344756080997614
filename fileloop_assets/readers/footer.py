"""A table's end: the trailer, footers that the settings name, and a total that they do not."""

import re
from collections.abc import Sequence

import polars as pl

from fileloop_assets.errors import BadFile
from fileloop_assets.readers import looks
from fileloop_assets.readers.looks import DATA, bare, kinds
from fileloop_assets.readers.source import FIELDS, Row, above
from fileloop_assets.readers.sums import AMOUNTS, STARS, Frames, adds_up, first_subtotal
from fileloop_assets.shaping.cells import ROW
from fileloop_assets.shaping.forms import MARKS
from fileloop_assets.shaping.reasons import quoted

BODY_ROWS = 8
_NOTE_ROWS = 6
_SUM = "=SUM(…)"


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


def with_sums(frame: pl.DataFrame, places: Sequence[tuple[int, int]]) -> pl.DataFrame:
    """A word in each SUM cell that has no result, so that its row does not pass for blank."""
    if frame.is_empty():
        return frame
    numbers = range(frame.item(-1, 0) + 1, max(places)[0] + 1)
    more = pl.DataFrame({ROW: numbers}, schema={ROW: frame.schema[ROW]})
    return pl.concat([frame, more], how="diagonal").with_columns(
        pl.when(pl.col(ROW).is_in([row for row, one in places if one == at]))
        .then(pl.lit(_SUM))
        .otherwise(pl.col(str(at)))
        .alias(str(at))
        for at in {at for _, at in places}
    )


def without_footer_rows(frame: pl.DataFrame, count: int, frames: Frames) -> pl.DataFrame:
    rows = last_rows(frame, count + BODY_ROWS)
    footer, body = rows[-count:], rows[:-count]
    if not footer:
        return frame
    labelled = any(looks.is_footer_label(text) for row in footer for text in row.cells)
    set_off = len(body) > 1 and body[-2].number + 1 == body[-1].number < footer[0].number - 1
    for row in () if set_off else footer[:1] if labelled else footer:
        if _looks_like_data(row, body) and not adds_up(row, frames):
            raise BadFile(
                f"read.footer_rows would leave out row {row.number} ({shown(row)}), which looks "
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
    body = last_rows(frame.head(at), BODY_ROWS)
    pair = last_rows(frame.slice(at, 2), 2)
    if len(pair) == 2 and all(_looks_like_data(row, body) for row in pair):
        raise BadFile(
            f"read.footer_from finds row {pair[0].number} ({shown(pair[0])}), but that row and "
            "the next look like data. Make the pattern stricter, or set it in overrides."
        )
    return frame.head(at)


def _looks_like_data(row: Row, body: Sequence[Row]) -> bool:
    """Whether the row continues the table: the same columns filled, with the same kinds."""
    own, before = kinds(row.cells), [kinds(one.cells) for one in body]
    if any(map(looks.is_footer_label, row.cells)) or _signs_off(row, body) or _is_unsummed(row):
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
    """Refuses a last row, notes aside, that is marked as a total and adds up the others.

    Refuses notes below the table as well, which would load as rows.
    """
    rows = last_rows(frame, _NOTE_ROWS)
    for behind, row in enumerate(reversed(rows), left_out + 1):
        marked = row.number - 1 in sum_rows or looks.mentions_total(row.cells)
        marked = marked or bool(re.match(STARS, row.cells[0]))
        if _is_unsummed(row) or (
            adds_up(row, frames) if marked else _is_bare_total(row, rows[:-1], frames)
        ):
            part = first_subtotal(row, frames)
            hint = f" Row {part} may be a subtotal: filter can leave such rows out." * bool(part)
            raise BadFile(
                f"row {row.number} ({shown(row)}) adds up the rows above it, so loading it would "
                f"count them twice. Set read.footer_rows to {behind} to leave it out, or to 0 to "
                f"load it.{hint}"
            )
        if AMOUNTS & set(kinds(row.cells)) and not looks.is_statistic(row.cells):
            break
    if rows and (looks.NUMBER not in kinds(rows[-1].cells) or _is_stamp(rows[-1])):
        _check_no_notes(frame, rows, left_out)


def _is_unsummed(row: Row) -> bool:
    return _SUM in row.cells and looks.NUMBER not in kinds(row.cells)


def _is_bare_total(row: Row, others: Sequence[Row], frames: Frames) -> bool:
    """Whether a row lacks the label that the rows above have, and holds only their sums."""
    if row.cells[0].strip() or not set(kinds(row.cells)) <= {looks.BLANK, *AMOUNTS}:
        return False
    body = [kinds(one.cells) for one in others if one.number < row.number]
    # Two small numbers add up to a third by chance too often.
    if len(body) < 3 or not any(
        all(one[at] != looks.BLANK for one in body) for at in range(_indent(row))
    ):
        return False
    return adds_up(row, frames, every=True)


def _check_no_notes(frame: pl.DataFrame, last: Sequence[Row], left_out: int) -> None:
    signed = _signs_off(last[-1], last[-2:-1])
    if not signed and not _is_aside(last[-1]):
        return
    rows = last_rows(frame, _NOTE_ROWS + BODY_ROWS)
    end = len(rows) - signed
    while end and _is_aside(rows[end - 1]):
        end -= 1
    if not end or (looks.filled(rows[end - 1].cells) < 2 and not signed):
        return
    has_gaps = rows[end - 1].number - rows[0].number >= end
    for at in range(end, len(rows)):
        text = looks.first(rows[at].cells)
        set_off = rows[at].number > rows[at - 1].number + 1 and not has_gaps
        # A remark in a later column may be a value of its own, in a column of remarks.
        leads = _indent(rows[at]) <= _indent(rows[end - 1])
        is_prose = len(text.split()) > 2 or (text.endswith((":", "：")) and at + 1 < len(rows))
        if _is_stamp(rows[at]):
            is_prose = looks.filled(rows[end - 1].cells) > 2
        is_note = leads and (looks.is_note(text) or (set_off and is_prose))
        if is_note or looks.signs_off(rows[at].cells):
            raise BadFile(
                f"row {rows[at].number} ({shown(rows[at])}) looks like a note below the table. "
                f"Set read.footer_rows to {left_out + len(rows) - at} to leave out the rows from "
                "there on, or to 0 to load them."
            )


def _signs_off(row: Row, body: Sequence[Row]) -> bool:
    return looks.signs_off(row.cells, body[-1].cells if body else ())


def _indent(row: Row) -> int:
    return len(row.cells) - len(kinds(row.cells).lstrip())


def _is_aside(row: Row) -> bool:
    return _is_lone(row) or _is_remark(row) or _is_stamp(row)


def _is_stamp(row: Row) -> bool:
    """A label and its value, in a wider table: `Printed by | Bob`, `Record count: | 2`."""
    if len(row.cells) < 3 or looks.filled(row.cells) != 2:
        return False
    return looks.first(row.cells).endswith((":", "：")) or looks.is_statistic(row.cells)


def _is_lone(row: Row) -> bool:
    return looks.filled(row.cells) == 1 < len(row.cells) and looks.WORD in kinds(row.cells)


def _is_remark(row: Row) -> bool:
    """Several notes side by side: `制表人：张三 | 审核：李四`."""
    texts = filter(None, map(bare, row.cells))
    return looks.is_note(looks.first(row.cells)) and all(re.search("[:：]", one) for one in texts)


def shown(row: Row) -> str:
    return quoted(", ".join(filter(None, map(bare, row.cells))))
