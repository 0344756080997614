"""What a few cells look like, to tell titles, headers, units and footers from data."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from fileloop_assets.shaping.days import DAY
from fileloop_assets.shaping.forms import MARKS, NULL_WORDS
from fileloop_assets.shaping.moments import AFTER_DAY

BLANK, WORD, NUMBER, YEAR, DATE, NOTHING = " ", "w", "n", "y", "d", "-"
DATA = frozenset((NUMBER, YEAR, DATE))

CURRENCY = "eur|usd|gbp|chf|cny|rmb|jpy|cad|aud|inr|sek|nok|dkk|pln|czk|brl|hkd|sgd"
_SIGN = r"[a-z]{0,2}\$|[€£¥￥₹₩₽₺元円원]|kr\.?|zł|kč"
_CENTS = r"-?\d[\d.,'\s]*[.,]\d\d"
_KINDS = {
    YEAR: r"(?:19|20)\d\d",
    DATE: rf"{DAY}(?:[T, ]+\d\d?:\d\d.*|{AFTER_DAY})?|\d\d?:\d\d(?::[\d.]+)?|\d{{4}}[-/]\d\d",
    NUMBER: rf"[-+−(]?(?:{_SIGN})?\s*[-(]?[.,]?\d[\d.,'\s]*(?:e[-+]?\d+)?(?:[%)-]|{_SIGN})?"
    rf"|(?:{CURRENCY})\s?{_CENTS}|{_CENTS}\s?(?:{CURRENCY})",
    NOTHING: "|".join([*NULL_WORDS, rf"(?:{_SIGN})\s*-|-\s*(?:{_SIGN})"]),
}
_KIND = re.compile(
    "|".join(f"(?P<k{at}>{pattern})" for at, pattern in enumerate(_KINDS.values())), re.IGNORECASE
)
_NAMES = {f"k{at}": kind for at, kind in enumerate(_KINDS)}
_TOTAL_WORDS = (
    r"(?:sub|grand)?[-_ ]?totals?|sum|overall|(?:end|zwischen)?summen?|gesamt\w*|insgesamt|"
    r"total[ei]?s?|(?:eind|sub)?totaal|totalt|totaux|somme|suma|summa|soma|razem|ogółem|celkem|"
    r"spolu|összesen|ukupno|yhteensä|i alt|toplam|jumlah|σύνολο|итого?|всего|tổng(?: cộng)?"
)
TOTAL = (
    rf"(?i)\b(?:{_TOTAL_WORDS})\b|^\s*(?:all|ergebnis|result)\s*$|[合总總小共累]\s*[计計]|总和|総計|"
    r"汇\s*总|[彙匯]總|합계|총계|المجموع"
)
_TOTAL = re.compile(TOTAL)
_FOOTER_LABEL = re.compile(rf"{TOTAL}|average|mean|(?:row )?count|rows|records|平均|.+[:：]")
_STAMP = (
    r"(?:generated|exported|printed|created|prepared|downloaded|updated|erstellt|stand|as [oa][ft])"
)
_BY = r" (?:by|on|at|from|am|von)"
_STATISTIC = re.compile(
    r"(?:average|avg|mean|median|m(?:in|ax)(?:imum)?|(?:row |record )?count|rows|records|page|"
    rf"mittelwert|durchschnitt|anzahl|moyenne|promedio|{_STAMP}(?:{_BY})?)\W*|平均值?|最[大小]值",
    re.IGNORECASE,
)
_PAGE = (
    r"\b(?:page|seite|p[aá]gina|blatt)(?: no)?[.:]? ?\d+(?: ?(?:of|von|de|sur|di|van|/) ?\d+)?|"
    r"第 ?\d+ ?页(?:[ ,，/]*共 ?\d+ ?页)?|页[码次][:：] ?\d+(?:/\d+)?"
)
# The clock may move on while a report prints. SAP ends a dated line with a bare page number.
_CLOCK = re.compile(r"\d\d?:\d\d(?::\d\d)?")
_DATED_PAGE = re.compile(r"^(\d+[./-]\d+[./-]\d+\s.*\s\s)\d+$")
_PAGE_NUMBER = re.compile(_PAGE, re.IGNORECASE)
_CONTINUED = re.compile(
    r"[-(（] ?(?:continued|cont'?d?\.?|fortsetzung|suite|续)[)）]?$", re.IGNORECASE
)
_SIGN_OFF = re.compile(
    rf"{_PAGE}|\(\d+ rows?(?: affected)?\)|\d+ (?:row|record)s? (?:selected|returned|exported)\.?|"
    r"共 ?\d+ ?[条笔行](?:记录|数据)?|no filters applied|applied filters:.*",
    re.IGNORECASE | re.DOTALL,
)
_NOTE = re.compile(
    rf"{_STAMP}(?:{_BY}:? \S|:\s*\S| \d)|end of (?:report|file|data)|page \d+ of|©|[-=_]{{4,}}$|"
    r"\*+ ?\w+ \w+ |(?:(?:data )?sources?|notes?|(?:grand )?total|[合总]计|quelle|hinweis|"
    r"anmerkung|fuente|nota|fonte|bron|remarque|"
    r"\w{0,4}(?:注|说明|来源|制表|填表|审核|负责|导出|打印)\w{0,2})\s?[:：]\s*\S",
    re.IGNORECASE,
)
_DASHES = re.compile(r"\s*(?:-+|=+)\s*")
# Where a title and a header have the same shape, only their words can tell them apart.
_TITLE = re.compile(
    rf"\b(?:{_STAMP}|report|export|statement|bericht|rapport|informe)\b|\w\s?[:：]|^#+ |报表$",
    re.IGNORECASE,
)
_LABEL = re.compile(
    r"(?:title|branch|store|company|account|period|date|month|year|source|department|region|"
    r"filiale|firma|konto|zeitraum|datum)(?: name| no\.?| number)?|单位|期间|日期|部门|门店",
    re.IGNORECASE,
)
_MEASURE = re.compile(
    r"(?<![a-z])(?:date|time|qty|quantity|units|count|amount|amt|price|cost|sales|revenue|total|"
    r"balance|debit|credit|score|age|weight|hours|stock|datum|menge|anzahl|betrag|preis|umsatz|"
    r"saldo|quantité|montant|prix|fecha|cantidad|importe|precio)(?![a-z])|"
    r"日期|数量|金额|单价|数值|销售额|销量|收入|余额",
    re.IGNORECASE,
)
_NAME = re.compile(
    r"(?<![a-z])(?:id|name|item|product|sku|code|type|category|description|city|country|region|"
    r"store|shop|customer|email|team|status|day|month|year|value|metric|artikel|wert|nom|produit|"
    rf"valeur|nombre|valor)(?![a-z])|序号|名称|姓名|产品|商品|项目|指标|{_MEASURE.pattern}",
    re.IGNORECASE,
)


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


def is_total_label(text: str) -> bool:
    return bool(_TOTAL.fullmatch(bare(text).rstrip(":：")))


def is_footer_label(text: str | None) -> bool:
    """Whether a cell says "total" or the like and no more, unlike the name Total Energies."""
    return bool(_FOOTER_LABEL.fullmatch(bare(text)))


def first(cells: Sequence[str]) -> str:
    return next(filter(None, map(bare, cells)), "")


def is_statistic(cells: Sequence[str]) -> bool:
    """Whether a row starts as those below a total do: `Average`, `Rows`, `Printed`."""
    text = first(cells)
    return bool(_STATISTIC.fullmatch(text)) or is_note(text)


def is_note(text: str) -> bool:
    """Whether a text starts as a remark on a table does: `Source: ONS`, `制表人：张三`."""
    return bool(_NOTE.match(text))


def signs_off(cells: Sequence[str], above: Sequence[str] = ()) -> bool:
    """Whether a row holds a page's number or a count of rows, and little else.

    Not if the table's row above has one too, as in an index or a log.
    """
    count = filled(cells)
    if count > 1 and (count > 3 or count == len(cells) or NUMBER in kinds(cells)):
        return False
    if not any(_SIGN_OFF.fullmatch(bare(text)) for text in cells if text):
        return False
    return filled(above) == 1 < len(above) or not any(map(_SIGN_OFF.fullmatch, map(bare, above)))


def without_paging(cells: Sequence[str]) -> str:
    """A row's words, less `Page 2` or `(continued)`. A merged cell's come once."""
    line = " ".join(" ".join(dict.fromkeys(map(bare, cells))).lstrip("\ufeff").split())
    return _PAGE_NUMBER.sub("#", _CONTINUED.sub("", line)).strip()


def on_any_page(cells: Sequence[str]) -> str:
    """The same, less whatever else may change from page to page."""
    line = "  ".join(filter(None, dict.fromkeys(map(bare, cells))))
    return _CLOCK.sub("#", without_paging([_DATED_PAGE.sub(r"\1#", line)]))


def continues(cells: Sequence[str], above: Sequence[str]) -> bool:
    """Whether a row has several values, each of the kind that stands above it."""
    pairs = zip(kinds(cells), kinds(above).ljust(len(cells)), strict=False)
    return filled(cells) > 1 and all(own in (BLANK, upper) for own, upper in pairs)


def is_title(cells: Sequence[str]) -> bool:
    """Whether a row starts as a line about the file does: `Sales report`, `Exported by`."""
    return bool(_TITLE.search(first(cells)))


def may_be_title(cells: Sequence[str]) -> bool:
    """Also if it starts with a word such as `Branch`, which may as well name a column."""
    return is_title(cells) or bool(_LABEL.fullmatch(first(cells)))


def is_usual_name(text: str) -> bool:
    return bool(_NAME.fullmatch(bare(text)))


def is_measure(text: str) -> bool:
    """Whether a text, were it a column's name, would stand over digits, as `Revenue` would."""
    return bool(_MEASURE.fullmatch(bare(text)))


def has_usual_name(text: str) -> bool:
    """Whether a short text has a word that columns are often named by, as `Net amount` does."""
    return len(text) < 40 and bool(_NAME.search(text))


def is_caption(cells: Sequence[str]) -> bool:
    """`# Exported 1 May`, `Branch: | Leeds`, or `Stock | | Page 1`."""
    texts = [text for text in map(str.strip, cells) if text]
    if re.match(r"(?:#+|//) \w+:|#+ \w+ \w", texts[0]) and len(texts) <= 2:
        return ":" in texts[0] or len(texts) == 1
    if len(texts) < len(cells) and _SIGN_OFF.fullmatch(texts[-1]) and signs_off(cells):
        return not any(map(_SIGN_OFF.fullmatch, texts[:-1]))
    labels = [text.endswith((":", "：")) for text in texts]
    return len(texts) > 1 and all(labels[::2]) and not any(labels[1::2])


def is_underline(cells: Sequence[str], width: int) -> bool:
    """`--,------` under each of a header's names, as database shells print it."""
    if width < 2 or not _DASHES.fullmatch(cells[0] if cells else ""):
        return False
    drawn = cells[: reach(cells)]
    longest = max(len(text.strip()) for text in drawn)
    return len(drawn) == width and longest > 2 and all(map(_DASHES.fullmatch, drawn))


def is_periods(cells: Sequence[str]) -> bool:
    """Whether the numbers and dates in a row run in order, as years, months or weeks do."""
    values = [bare(text) for text in cells if kind(text) in DATA]
    sorts = {kind(text) for text in values}
    if len(values) < 2 or len(sorts) > 1 or len(set(values)) < len(values):
        return False
    if sorts != {NUMBER}:
        return True
    whole = [int(text) for text in values if text.isdecimal()]
    return len(whole) == len(values) > 2 and all(b == a + 1 for a, b in pairwise(whole))
