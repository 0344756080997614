"""The ways to write a day. A file has few distinct days, so this part is plain Python."""

import re
from datetime import date
from functools import lru_cache

ORDERS = ("dmy", "mdy", "ymd")

_MONTH_NAMES = (
    "jan january januar jän janv janvier ene enero gennaio janeiro januari",
    "feb february februar févr février febrero febbraio fev fevereiro februari",
    "mar march mär mrz märz mars marzo março mrt maart",
    "apr april avr avril abr abril aprile",
    "may mai mayo maggio maio mei",
    "jun june juni juin junio giugno junho",
    "jul july juli juil juillet julio luglio julho",
    "aug august août ago agosto augustus",
    "sep sept september septembre septiembre settembre setembro",
    "oct october okt oktober octobre octubre ottobre outubro",
    "nov november novembre noviembre novembro",
    "dec december dez dezember déc décembre dic diciembre dicembre dezembro",
)
_MONTHS = {name: at for at, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_MONTH = rf"({'|'.join(_MONTHS)})\.?"
_DAY = r"([0-9]{1,2})(?:st|nd|rd|th|er|\.)?"
_YEAR = r"([0-9]{4}|[0-9]{2})"
_GAP = r"(?: de | of |, ?|[-/. ])?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"

_NUMERIC = r"([0-9]{1,4})([-/.]) ?([0-9]{1,2})([-/.]) ?([0-9]{1,4})\.?"
_NAMED = {
    "dmy": rf"{_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR}",
    "mdy": rf"{_MONTH}{_GAP}{_DAY}(?:, ?|[-/ ]){_YEAR}",
    "ymd": rf"([0-9]{{4}}){_GAP}{_MONTH}{_GAP}([0-9]{{1,2}})",
}
_EAST_ASIAN = r"([0-9]{4}) ?[年년] ?([0-9]{1,2}) ?[月월] ?([0-9]{1,2}) ?[日号일]?"

DAY = rf"{_WEEKDAY}(?:{'|'.join([_NUMERIC, _EAST_ASIAN, *_NAMED.values()])})"
"""Every text that may be a day, for Python and polars alike. Match it in any letter case."""

_FIRST_YEAR = 1969  # of those that two digits can mean, as in POSIX


@lru_cache(maxsize=65_536)
def read_day(text: str) -> tuple[date | None, ...]:
    """The day that a text means under each of ORDERS."""
    text = re.sub(f"^{_WEEKDAY}", "", text.lower())
    if found := re.fullmatch(_NUMERIC, text):
        first, mark, second, other_mark, third = found.groups()
        parts = (first, second, third)
        if mark != other_mark:
            return (None,) * 3
        if len(first) == 4:
            return (_day(parts, "ymd"),) * 3
        if len(third) != 4 and mark != "/" and any(len(part) != 2 for part in parts):
            return (None,) * 3  # 1.2.10 is a version
        return tuple(_day(parts, order) for order in ORDERS)
    if found := re.fullmatch(_EAST_ASIAN, text):
        return (_day(found.groups(), "ymd"),) * 3
    for order, pattern in _NAMED.items():
        if found := re.fullmatch(pattern, text):
            return (_day(found.groups(), order),) * 3
    return (None,) * 3


def _day(parts: tuple[str, ...], order: str) -> date | None:
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    if len(year) not in (2, 4) or len(day) > 2:
        return None
    full_year = int(year) if len(year) == 4 else _FIRST_YEAR + (int(year) - _FIRST_YEAR) % 100
    try:
        return date(full_year, _MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return None
