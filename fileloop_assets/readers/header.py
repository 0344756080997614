"""Finds a table's header among its first rows, and names its columns."""

import re
from collections.abc import Sequence
from itertools import pairwise

from fileloop_assets.errors import BadFile
from fileloop_assets.readers import looks
from fileloop_assets.readers.looks import DATA, WORD, bare, filled, kinds, reach
from fileloop_assets.readers.source import Row
from fileloop_assets.shaping.forms import MARKS
from fileloop_assets.shaping.reasons import quoted

_BODY_ROWS = 8
_MOST_PREAMBLE = 6
_UNIT = re.compile(r"[(\[（].*[)\]）]|%|°\w?|kg|km|[cm]m|kwh?|pcs", re.IGNORECASE)
_MONEY = re.compile(rf"[kmt]?(?:{looks.CURRENCY}|[$€£¥])(?: ?[km])?|[千万亿]?元", re.IGNORECASE)
_RULE = re.compile(r"[-=_]{2,}[-=_+ ]*")
_NO_VALUE = re.compile(
    r"tb[acd]|pending|unknown|none|missing|closed|not? .*|.?\W.*|.", re.IGNORECASE
)
_ADDRESS = re.compile(r"[\w.+-]+@[\w-]+\.[\w.-]+|https?://\S+")


def find_header(head: Sequence[Row], *, sure: bool) -> Row:
    """The first row that is neither blank nor a title. `sure` refuses what would be a guess."""
    rows = [row for row in head if any(row.cells) and reach(row.cells)]
    if not rows:
        raise BadFile("is empty: it has no header and no rows.")
    at = _below_wide_titles(rows, _below_titles(rows), sure=sure)
    header = rows[at]
    if not sure:
        return header
    # Names merged over two rows come twice.
    body = [row for row in rows[at + 1 : at + 1 + _BODY_ROWS] if row.cells != header.cells]
    below = [kinds(row.cells) for row in body]
    _check_is_not_data(header, below)
    _check_is_no_address(header, body)
    _check_is_split(header, body)
    _check_is_whole(header, rows[at - 1] if at else None, body, below)
    _check_has_no_rival(rows[at:])
    if at:
        _check_title_is_no_header(rows[at - 1], header, below)
    _check_titles_are_no_table(rows[:at], header)
    return header


def _below_titles(rows: list[Row]) -> int:
    first = reach(rows[0].cells)
    if first > 1 and filled(rows[0].cells) == first >= max(len(row.cells) for row in rows):
        return next((at for at, row in enumerate(rows) if not _is_caption(row)), 0)
    counts = [filled(row.cells) for row in rows]
    best = 0
    for at in range(1, len(rows)):
        above = [one for one in range(best, at) if not _is_caption(rows[one])]
        if not above and not _is_caption(rows[at]) and counts[at] > 1:
            best = at
        elif above and counts[at] > max(counts[one] for one in above):
            best = at if _outranks(rows, at, above, counts) else best
    return best


def _below_wide_titles(rows: list[Row], top: int, *, sure: bool) -> int:
    """Passes over lines such as `Branch | Leeds` that are as wide as the table below them."""
    for at in range(top + 1, min(len(rows) - 1, top + _MOST_PREAMBLE + 1)):
        cells, titles = rows[at].cells, rows[top:at]
        own = kinds(cells).rstrip()
        if DATA & set(own) and not looks.may_be_title(cells):
            break
        if own.strip(WORD) or len(own) < max(reach(row.cells) for row in titles):
            continue
        usual = [looks.has_usual_name(text) for text in cells[: len(own)]]
        titled = all(filled(row.cells) == 1 or looks.may_be_title(row.cells) for row in titles)
        if not titled and not all(usual):
            continue
        data = looks.data_columns([kinds(row.cells) for row in rows[at + 1 :][:_BODY_ROWS]])
        telling = [one for one in data or range(1, len(own)) if one < len(own)]
        upper = [text for one, text in enumerate(rows[top].cells) if one in telling]
        if cells == rows[top].cells or any(map(looks.is_usual_name, upper)):
            break
        exact = [looks.is_usual_name(text) for text in cells[: len(own)]]
        apart = looks.is_title(rows[top].cells) or rows[at].number > rows[at - 1].number + 1
        all_usual = len(own) > 1 and all(usual if data else exact)
        named = all_usual or any(data and (usual if apart else exact)[one] for one in telling)
        if named and titled and (data or apart):
            return at
        # One word above numbers, below `Branch | Leeds`, is a name unless it stands for a value.
        lone = (
            len(own) == 2 and data == [1] and titled and not _NO_VALUE.fullmatch(cells[1].strip())
        )
        doubt = lone or (all_usual and (data or titled))
        if sure and doubt and not any(map(looks.has_usual_name, upper)):
            raise _rivals(rows[top], rows[at])
    return top


def _is_caption(row: Row) -> bool:
    """A comment, or a label with its value: `# Exported 1 May` or `Branch: | Leeds`."""
    texts = [text for text in map(str.strip, row.cells) if text]
    if re.match(r"(?:#+|//) \w+:|#+ \w+ \w", texts[0]) and len(texts) <= 2:
        return ":" in texts[0] or len(texts) == 1
    labels = [text.endswith((":", "：")) for text in texts]
    return len(texts) > 1 and all(labels[::2]) and not any(labels[1::2])


def _outranks(rows: list[Row], at: int, above: list[int], counts: list[int]) -> bool:
    """Whether a row is the header, given that the rows above it all hold fewer cells."""
    row, body = rows[at], rows[at + 1 : at + 1 + _BODY_ROWS]
    most = max(counts[one] for one in above)
    widest = max(reach(rows[one].cells) for one in above)
    own = kinds(row.cells)
    data = looks.data_columns([kinds(one.cells) for one in body])
    stands_out = any(own[column : column + 1] == WORD for column in data)
    after_gap = row.number > rows[at - 1].number + 1
    fuller = sum(count > most for count in counts[at + 1 : at + 1 + len(body)]) * 2 > len(body)
    # A crosstab's header has no name for its first column, and is no title for that.
    before = rows[at - 1].cells
    is_crosstab = not before[0].strip() and counts[at - 1] + 1 == reach(before) == reach(row.cells)
    if is_crosstab and not after_gap:
        return most == 1 and stands_out
    if most == 1 and not body and not DATA & set(own):
        return after_gap or counts[at] > 2 or any(map(looks.has_usual_name, row.cells))
    if most == 1:
        return fuller or stands_out or (after_gap and len(above) <= _MOST_PREAMBLE)
    if DATA & set(own) and not _is_periods(row.cells):
        return False
    wider = sum(reach(one.cells) > widest for one in body) * 2 > len(body)
    if stands_out and (fuller or after_gap):
        return True
    return (wider or (not body and after_gap)) and (after_gap or most * 2 <= counts[at])


def _is_periods(cells: Sequence[str]) -> bool:
    """Whether the numbers and dates in a row run in order, as years, months or weeks do."""
    values = [bare(text) for text in cells if looks.kind(text) in DATA]
    sorts = {looks.kind(text) for text in values}
    if len(values) < 2 or len(sorts) > 1 or len(set(values)) < len(values):
        return False
    if sorts != {looks.NUMBER}:
        return True
    whole = [int(text) for text in values if text.isdecimal()]
    return len(whole) == len(values) > 2 and all(b == a + 1 for a, b in pairwise(whole))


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
    periods = _is_periods(header.cells) and (not below or marks[0][0] > 0)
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
    data = looks.data_columns(below[1:])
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
    distinct = len(set(words)) > 1 or (has_corner and len(words) == len(data) > 1)
    units = any(map(_UNIT.fullmatch, words)) or sum(1 for one in words if _MONEY.fullmatch(one)) > 1
    underline = all(map(_RULE.fullmatch, filter(None, cells)))
    if (notes and unlabelled) or distinct or units or underline:
        raise _two_rows(header.number)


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
    for at in range(1, min(len(rows) - 1, _MOST_PREAMBLE + 1)):
        if rows[at].number > rows[at - 1].number + 1:
            own = kinds(rows[at].cells)
            data = looks.data_columns([kinds(row.cells) for row in rows[at + 1 :][:_BODY_ROWS]])
            stands_out = bool(data) and all(own[one : one + 1] == WORD for one in data)
            one_column = at == 1 and filled(rows[0].cells) == 1
            is_new = rows[at].cells != rows[0].cells and not DATA & set(own)
            if is_new and (stands_out or one_column) and WORD in own:
                raise _rivals(rows[0], rows[at])
            return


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
        if amounts and filled(top.cells) > 1 and not DATA & set(own) and not _is_caption(top):
            raise _rivals(top, header)


def _rivals(upper: Row, lower: Row) -> BadFile:
    return BadFile(
        f"row {upper.number} and row {lower.number} could each be the header. "
        "Set read.header_row, or read.range for one block."
    )


def joined_names(rows: Sequence[Sequence[str]]) -> list[str]:
    """Each column's spelling under a header of one row or more; empty where there is none."""
    width = max(map(reach, rows))
    if len(rows) == 1:
        return [text.lstrip(MARKS) for text in rows[0][:width]]
    levels = [[bare(text) for text in row[:width]] + [""] * (width - len(row)) for row in rows]
    # A group's name, written once, also covers the named columns to its right.
    for depth, (upper, lower) in enumerate(pairwise(levels)):
        for at in range(1, width):
            same_group = all(level[at] == level[at - 1] for level in levels[:depth])
            if not upper[at] and lower[at] and lower[at - 1] and same_group:
                upper[at] = upper[at - 1]
    return [" ".join(dict.fromkeys(filter(None, texts))) for texts in zip(*levels, strict=True)]
