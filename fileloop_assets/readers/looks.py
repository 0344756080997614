"""What a few cells look like, to tell titles, headers, units and footers from data."""

import re
from collections.abc import Sequence
from functools import lru_cache

from fileloop_assets.shaping.days import DAY
from fileloop_assets.shaping.forms import MARKS, NULL_WORDS

BLANK, WORD, NUMBER, YEAR, DATE, NOTHING = " ", "w", "n", "y", "d", "-"
DATA = frozenset((NUMBER, YEAR, DATE))

_KINDS = {
    YEAR: r"(?:19|20)\d\d",
    DATE: rf"{DAY}(?:[T, ]+\d\d?:\d\d.*)?|\d\d?:\d\d(?::[\d.]+)?|\d{{4}}[-/]\d\d",
    NUMBER: r"[-+−(]?[$€£¥￥]?\s?-?[.,]?\d[\d.,'\s]*(?:e[-+]?\d+)?[%)€-]?",
    NOTHING: "|".join(NULL_WORDS),
}
_KIND = re.compile(
    "|".join(f"(?P<k{at}>{pattern})" for at, pattern in enumerate(_KINDS.values())), re.IGNORECASE
)
_NAMES = {f"k{at}": kind for at, kind in enumerate(_KINDS)}
_TOTAL_WORDS = (
    r"(?:sub|grand)?[- ]?totals?|sum|overall|summe|gesamt\w*|insgesamt|totale?s?|totaa?l|totalt|"
    r"totaux|somme|suma|summa|soma|razem|celkem|toplam|итого|всего|tổng(?: cộng)?"
)
TOTAL = rf"(?i)\b(?:{_TOTAL_WORDS})\b|[合总總小共累]\s*[计計]|总和|総計|합계|총계"
_TOTAL = re.compile(TOTAL)
_FOOTER_LABEL = re.compile(rf"{TOTAL}|average|mean|(?:row )?count|rows|records|平均|.+[:：]")


def bare(text: str | None) -> str:
    return (text or "").strip().lstrip(MARKS)


@lru_cache(maxsize=4_096)
def kind(text: str) -> str:
    if not (text := bare(text)):
        return BLANK
    found = _KIND.fullmatch(text) if len(text) < 50 else None
    return _NAMES[found.lastgroup or ""] if found else WORD


def kinds(cells: Sequence[str | None]) -> str:
    return "".join([kind(text) if text else BLANK for text in cells])


def filled(cells: Sequence[str]) -> int:
    """How many cells hold something. Like words side by side, as a merged title gives, are one."""
    count, before = 0, ""
    for text in cells:
        text = text.strip()
        count += bool(text) and (text != before or kind(text) != WORD)
        before = text
    return count


def reach(cells: Sequence[str]) -> int:
    """The position after the last cell that holds something."""
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return end


def data_columns(rows: Sequence[str]) -> list[int]:
    """The columns that hold numbers or dates and no words, given the `kinds` of some rows."""
    width = max(map(len, rows), default=0)
    columns = map(set, zip(*(row.ljust(width) for row in rows), strict=True))
    return [at for at, seen in enumerate(columns) if seen & DATA and WORD not in seen]


def mentions_total(cells: Sequence[str | None]) -> bool:
    return any(_TOTAL.search(text) for text in cells if text and len(text) < 80)


def is_footer_label(text: str | None) -> bool:
    """Whether a cell says "total" or the like and no more, unlike the name Total Energies."""
    return bool(_FOOTER_LABEL.fullmatch(bare(text)))
