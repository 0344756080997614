"""Whether a number format shows a number, a date, a time of day or a duration."""

import re
from collections.abc import Iterable, Mapping

from fileloop_assets.readers.workbook.base import Stored

# Formats that a file names by id alone. From 27 up they are those of East Asian and Thai Excel.
_BUILT_IN = {
    **dict.fromkeys([*range(14, 18), 22, *range(27, 37), *range(50, 59)], Stored.DATE),
    **dict.fromkeys([*range(71, 75), 77, 81], Stored.DATE),
    **dict.fromkeys([*range(18, 22), 32, 33, 45, 47, 75, 76, 78, 80], Stored.TIME),
    **dict.fromkeys([46, 79], Stored.DURATION),
}
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[(?!(?:h+|m+|s+)\])[^\]]*\]|general|standard|am/pm|a/p')


class Styles(dict[int, Stored]):
    """What a number means in each cell style, from their format ids and the file's own codes."""

    def __init__(self, format_ids: Iterable[int], codes: Mapping[int, str]) -> None:
        known = _BUILT_IN | {number: _meaning(code) for number, code in codes.items() if code}
        super().__init__(enumerate(known.get(number, Stored.NUMBER) for number in format_ids))

    def __missing__(self, style: int) -> Stored:
        return Stored.NUMBER


def _meaning(code: str) -> Stored:
    shown = _LITERALS.sub("", code.lower()).partition(";")[0]
    if re.search(r"\[[hms]", shown):
        return Stored.DURATION
    # Digits to fill in mean a number with a unit that lacks its quotes, as in `0.0 m`.
    if re.search(r"[0#?]", re.sub(r"s[.,]0+", "s", shown)) and "yy" not in shown:
        return Stored.NUMBER
    if re.search(r"[dy]|aaa", shown):
        return Stored.DATE
    if re.search(r"[hs]", shown):
        return Stored.TIME
    return Stored.DATE if "m" in shown else Stored.NUMBER
