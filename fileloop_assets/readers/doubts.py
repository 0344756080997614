"""Refuses a header that was found, where taking it would be a guess."""

import re
from itertools import dropwhile, filterfalse

import polars as pl

from fileloop_assets.errors import BadFile
from fileloop_assets.readers import looks
from fileloop_assets.readers.footer import BODY_ROWS, last_rows, shown
from fileloop_assets.readers.looks import DATA, WORD, bare, filled, kinds, reach
from fileloop_assets.readers.source import FIELDS, Row
from fileloop_assets.shaping.cells import ROW
from fileloop_assets.shaping.reasons import quoted

MOST_PREAMBLE = 6
_MOST_GAPS = 8
_AMOUNT = r"^\W*\d[\d\W]*$"
_UNIT = re.compile(r"[(\[（].*[)\]）]|%|°\w?|kg|km|[cm]m|kwh?|pcs", re.IGNORECASE)
_MONEY = re.compile(rf"[kmt]?(?:{looks.CURRENCY}|[$€£¥])(?: ?[km])?|[千万亿]?元", re.IGNORECASE)
_RULE = re.compile(r"[-=_]{2,}[-=_+ ]*")
_IN_PLACE_OF_NUMBER = re.compile(
    r"[<>≤≥~] ?[\d.,]+|tb[acd]|n\.[ad]\.?|pending|unknown|none|missing|closed", re.IGNORECASE
)
_ADDRESS = re.compile(r"[\w.+-]+@[\w-]+\.[\w.-]+|https?://\S+")


def check_header(rows: list[Row], at: int) -> None:
    """`rows` are the first that are not blank, and `at` is the header's place among them."""
    header = rows[at]
    # Names merged over two rows come twice.
    body = [row for row in rows[at + 1 : at + 1 + BODY_ROWS] if row.cells != header.cells]
    if body and looks.is_underline(body[0].cells, reach(header.cells)):
        del body[0]
    below = [kinds(row.cells) for row in body]
    _check_is_not_data(header, below)
    _check_is_no_address(header, body)
    _check_is_split(header, body)
    _check_is_whole(header, rows[at - 1] if at else None, body, below)
    _check_has_no_rival(rows[at:])
    if at:
        _check_title_is_no_header(rows[at - 1], header, below)
    _check_titles_are_no_table(rows[:at], header)


def _check_is_not_data(header: Row, below: list[str]) -> None:
    own = kinds(header.cells)
    marks = [(at, sort) for at, sort in enumerate(own) if sort in DATA]
    if not marks:
        return
    data = looks.data_columns(below)
    if any(own[at : at + 1] == WORD for at in data):
        return

    def is_like_below(at: int, sort: str) -> bool:
        seen = {row[at : at + 1] for row in below} - {"", looks.BLANK, looks.NOTHING}
        return seen <= {sort} or (sort == looks.NUMBER and seen <= {sort, looks.YEAR, WORD})

    alike = [at for at, sort in marks if is_like_below(at, sort)]
    periods = looks.is_periods(header.cells) and (not below or marks[0][0] > 0)
    if not alike or (
        periods and (marks[0][1] == looks.NUMBER or len(alike) < len(marks) or not below)
    ):
        return
    raise _like_data(header, header.cells[alike[0]])


def _check_is_no_address(header: Row, body: list[Row]) -> None:
    for pair in zip(header.cells, body[0].cells if body else (), strict=False):
        if "." in pair[0] and all(_ADDRESS.fullmatch(text.strip()) for text in pair):
            raise _like_data(header, pair[0])


def _check_is_split(header: Row, body: list[Row]) -> None:
    """Refuses delimited text that a spreadsheet opened, and saved, as a single column."""
    if reach(header.cells) > 1 or not body or any(reach(row.cells) > 1 for row in body):
        return
    for mark in ",;\t|":
        count = len(re.findall(rf"[{mark}]\S", header.cells[0]))
        if count and all(row.cells[0].count(mark) >= count for row in body):
            raise BadFile(
                f"row {header.number} has {quoted(header.cells[0])} in a single cell, and the rows "
                "below it are not split either. Save the file with a value in each cell, or set "
                f"read.header_row to {header.number} to load one column."
            )


def _like_data(header: Row, text: str) -> BadFile:
    return BadFile(
        f"row {header.number} would be the header, but {quoted(text)} in it "
        "looks like data. Set read.column_names if there is no header, or read.header_row to say "
        "where it is, or check read.separator."
    )


def _check_is_whole(header: Row, above: Row | None, body: list[Row], below: list[str]) -> None:
    """Refuses a header that goes on in the row below it, or starts in the row above."""
    own = kinds(header.cells)
    if above and above.number + 1 == header.number and filled(above.cells) > 1:
        used = {at for row in below for at, sort in enumerate(row) if sort != looks.BLANK}
        named = [at for at, text in enumerate(above.cells) if text.strip()]
        if any(at in used and own[at : at + 1] in ("", looks.BLANK) for at in named):
            raise _two_rows(above.number)
    if len(body) < 2 or body[0].number != header.number + 1:
        return
    if DATA & set(below[0]) and not _is_periods_over_amounts(below[0], below[1:]):
        return
    data = looks.data_columns(below[1:]) or _data_below_third_row(below)
    cells = [bare(text) for text in body[0].cells] + [""] * len(own) + [""] * max(data, default=0)
    notes = [cells[at] for at in data if cells[at]]
    words = [text for text in notes if looks.kind(text) == WORD]
    others = [at for at, sort in enumerate(own) if sort != looks.BLANK and at not in data]
    # With no column of words, the first column is the label, as the time of a measurement is.
    labels = others or ([0] if words else [])
    unlabelled = bool(labels) and all(
        cells[at] in ("", "-", bare(header.cells[at])) for at in labels
    )
    has_corner = own.startswith(looks.BLANK) and bool(cells[0])
    names = {text for text in words if not _IN_PLACE_OF_NUMBER.fullmatch(text)}
    distinct = len(names) > 1 or (has_corner and len(words) == len(data) > 1)
    units = any(map(_UNIT.fullmatch, words)) or sum(1 for one in words if _MONEY.fullmatch(one)) > 1
    if all(map(_RULE.fullmatch, filter(None, cells))):
        raise BadFile(
            f"row {body[0].number} may be data, or a line under the header. Set read.header_row to "
            f"{header.number} to load it, and read.data_row to {body[1].number} to leave it out."
        )
    if (notes and unlabelled) or distinct or units:
        raise _two_rows(header.number)


def _data_below_third_row(below: list[str]) -> list[int]:
    """Surveys have two more rows of names. A table of keys and values has words at its left."""
    data = looks.data_columns(below[2:])
    return data if 0 in data and below[0][:1] == below[1][:1] == WORD else []


def _is_periods_over_amounts(own: str, below: list[str]) -> bool:
    """Whether a row's only values are years or dates, several of them, in columns of numbers."""
    if looks.NUMBER in own:
        return False
    under = [{row[at : at + 1] for row in below} for at, sort in enumerate(own) if sort in DATA]
    return len(under) > 1 and all(seen & DATA == {looks.NUMBER} for seen in under)


def _two_rows(top: int) -> BadFile:
    return BadFile(
        f"rows {top} and {top + 1} both look like a header, or like names and their units. Set "
        f"read.header_row to [{top}, {top + 1}] to join them, or set it to the row with the names "
        "and read.data_row to the first row of data."
    )


def _check_has_no_rival(rows: list[Row]) -> None:
    """Refuses a few lines, a blank row and then what looks like another header."""
    for at in range(1, min(len(rows) - 1, MOST_PREAMBLE + 1)):
        if rows[at].number > rows[at - 1].number + 1:
            own = kinds(rows[at].cells)
            data = looks.data_columns([kinds(row.cells) for row in rows[at + 1 :][:BODY_ROWS]])
            stands_out = bool(data) and all(own[one : one + 1] == WORD for one in data)
            one_column = at == 1 and filled(rows[0].cells) == 1
            is_new = rows[at].cells != rows[0].cells and not DATA & set(own)
            if is_new and (stands_out or one_column) and WORD in own:
                raise rivals(rows[0], rows[at])
            return


def check_is_one_table(frame: pl.DataFrame, header: Row) -> None:
    """Refuses a blank row and another header further down than the first rows show."""
    if not all(frame.to_series(at).has_nulls() for at in range(1, min(frame.width, 3))):
        return
    cells = pl.exclude(ROW, FIELDS)
    blank = frame.select(pl.all_horizontal(cells.is_null())).to_series()
    starts = (blank.shift(1, fill_value=False) & ~blank).arg_true()
    is_data = pl.any_horizontal(cells.str.contains(_AMOUNT)).fill_null(False)
    is_data &= pl.sum_horizontal(cells.is_not_null()) > 1
    for at in starts.filter(frame[starts].select(~is_data).to_series()).head(_MOST_GAPS):
        rows = last_rows(frame.slice(at, BODY_ROWS), BODY_ROWS)
        rows = list(dropwhile(lambda row: filled(row.cells) < 2, rows))  # its titles
        if len(rows) < 2 or DATA & set(own := kinds(rows[0].cells)):
            continue
        texts = list(map(bare, rows[0].cells))
        if texts[: len(header.cells)] == list(map(bare, header.cells))[: len(texts)]:
            continue
        above = [kinds(row.cells) for row in last_rows(frame.head(at), BODY_ROWS)]
        data = looks.data_columns([kinds(row.cells) for row in rows[1:]])
        names = {texts[one] for one in data if own[one] == WORD}
        names = set(filterfalse(_IN_PLACE_OF_NUMBER.fullmatch, names))
        # One word among numbers may be a value, as in a table of keys and values.
        named = len(names) == len(data) and (len(names) > 1 or any(map(looks.is_measure, names)))
        if named and any(own[one] == WORD for one in looks.data_columns(above)):
            raise BadFile(
                f"row {rows[0].number} ({shown(rows[0])}) looks like the "
                "header of a second table. Set read.range or read.footer_from to take one table, "
                f"or read.header_row to {header.number} to load every row below that."
            )


def _check_title_is_no_header(title: Row, header: Row, below: list[str]) -> None:
    """Refuses to pass over `name` for `Smith, John`, in a table of nothing but words."""
    if title.number + 1 < header.number or looks.data_columns(below):
        return
    names = [text for text in map(str.strip, title.cells) if text]
    # `Sales` is a title as often as a name, but a space after each comma speaks for prose.
    prose = len(names) == 1 < len(header.cells) and all(
        text.startswith(" ") for text in header.cells[1:]
    )
    named = all(map(looks.is_usual_name, names)) and (len(names) > 1 or names[0].islower())
    if (prose or named) and not any(map(looks.has_usual_name, header.cells)):
        raise BadFile(
            f"row {title.number} looks like the header, but the rows below it have more cells. Set "
            "read.header_row or read.column_names, or read.separator if a line is one value."
        )


def _check_titles_are_no_table(titles: list[Row], header: Row) -> None:
    """Refuses to pass over names with numbers under them, though a wider table follows."""
    for top, *pair in zip(titles, titles[1:], titles[2:], strict=False):
        own, below = kinds(top.cells), [kinds(row.cells).ljust(len(top.cells)) for row in pair]
        amounts = any(
            sort == WORD and all(row[at] == looks.NUMBER for row in below)
            for at, sort in enumerate(own)
        )
        if (
            amounts
            and filled(top.cells) > 1
            and not DATA & set(own)
            and not looks.is_caption(top.cells)
        ):
            raise rivals(top, header)


def rivals(upper: Row, lower: Row) -> BadFile:
    return BadFile(
        f"row {upper.number} and row {lower.number} could each be the header. "
        "Set read.header_row, or read.range for one block."
    )
