"""Finds a table's header among its first rows, below any titles."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from fileloop_assets.errors import BadFile
from fileloop_assets.readers import looks
from fileloop_assets.readers.doubts import MOST_PREAMBLE, check_header, rivals
from fileloop_assets.readers.footer import BODY_ROWS
from fileloop_assets.readers.looks import DATA, WORD, filled, kinds, on_any_page, reach
from fileloop_assets.readers.source import Row

_NO_VALUE = re.compile(
    r"tb[acd]|pending|unknown|none|missing|closed|not? .*|.?\W.*|.", re.IGNORECASE
)


def find_header(head: Sequence[Row], *, sure: bool) -> Row:
    """The first row that is neither blank nor a title. `sure` refuses what would be a guess."""
    rows = [row for row in head if any(row.cells) and reach(row.cells)]
    if not rows:
        raise BadFile("is empty: it has no header and no rows.")
    rows = _first_page(rows)
    at = _below_wide_titles(rows, _below_titles(rows), sure=sure)
    if sure:
        check_header(rows, at)
    return rows[at]


def _first_page(rows: list[Row]) -> list[Row]:
    """The words at the top of the next page would hide which columns hold numbers."""
    for at in range(3, len(rows) - 1):
        if rows[at].cells[0] == rows[0].cells[0] != rows[1].cells[0]:
            lines = [on_any_page(rows[one].cells) for one in (0, 1, at, at + 1)]
            if lines[:2] == lines[2:]:
                return rows[:at]
    return rows


def _below_titles(rows: list[Row]) -> int:
    first = reach(rows[0].cells)
    if first > 1 and filled(rows[0].cells) == first >= max(len(row.cells) for row in rows):
        return next((at for at, row in enumerate(rows) if not looks.is_caption(row.cells)), 0)
    counts = [filled(row.cells) for row in rows]
    captions = [looks.is_caption(row.cells) for row in rows]
    best = 0
    for at in range(1, len(rows)):
        above = [one for one in range(best, at) if not captions[one]]
        if not above and not captions[at] and counts[at] > 1:
            best = at
        elif above and counts[at] > max(counts[one] for one in above):
            best = at if _outranks(rows, at, above, counts) else best
    return best


def _below_wide_titles(rows: list[Row], top: int, *, sure: bool) -> int:
    """Passes over lines such as `Branch | Leeds` that are as wide as the table below them."""
    for at in range(top + 1, min(len(rows) - 1, top + MOST_PREAMBLE + 1)):
        cells, titles = rows[at].cells, rows[top:at]
        own = kinds(cells).rstrip()
        if DATA & set(own) and not looks.may_be_title(cells):
            break
        if own.strip(WORD) or len(own) < max(reach(row.cells) for row in titles):
            continue
        if at == top + 1 and _is_first_of_words(rows[top], rows[at], rows[at + 1 :][:BODY_ROWS]):
            break
        usual = [looks.has_usual_name(text) for text in cells[: len(own)]]
        titled = all(filled(row.cells) == 1 or looks.may_be_title(row.cells) for row in titles)
        if not titled and not all(usual):
            continue
        data = looks.data_columns([kinds(row.cells) for row in rows[at + 1 :][:BODY_ROWS]])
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
            raise rivals(rows[top], rows[at])
    return top


def _is_first_of_words(top: Row, row: Row, body: list[Row]) -> bool:
    """Whether a row of usual names is data, as `Sales | Revenue` is below `account | parent`."""
    if row.number > top.number + 1 or not looks.first(top.cells).isalnum():
        return False
    if looks.data_columns([kinds(one.cells) for one in body]):
        return False
    if "".join(top.cells).islower() and not "".join(row.cells).islower():
        return True  # a title is not all in lower case
    columns = zip_longest(row.cells, *(one.cells for one in body), fillvalue="")
    return any(
        looks.is_measure(name)
        and any(map(_is_word, below))
        and not re.search(r"\d", "".join(below))
        for name, *below in columns
    )


def _is_word(text: str) -> bool:
    return looks.kind(text) == WORD and not _NO_VALUE.fullmatch(text.strip())


def _outranks(rows: list[Row], at: int, above: list[int], counts: list[int]) -> bool:
    """Whether a row is the header, given that the rows above it all hold fewer cells."""
    row, body = rows[at], rows[at + 1 : at + 1 + BODY_ROWS]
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
        return fuller or stands_out or (after_gap and len(above) <= MOST_PREAMBLE)
    if DATA & set(own) and not looks.is_periods(row.cells):
        return False
    wider = sum(reach(one.cells) > widest for one in body) * 2 > len(body)
    labelled = WORD * len(own) == own and all(
        counts[one] == 1 or re.search(r"\w(?:：|: )\w", rows[one].cells[0]) for one in above
    )
    if stands_out and (fuller or after_gap or labelled):
        return True
    return (wider or (not body and after_gap)) and (after_gap or most * 2 <= counts[at])
