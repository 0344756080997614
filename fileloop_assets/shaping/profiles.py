"""What a file's column allows: from the forms of its values to a type and a way to read them."""

from collections.abc import Iterable, Sequence
from functools import lru_cache, reduce
from operator import or_
from typing import NamedTuple, TypeAlias

from fileloop_assets.records import BLANK, ColumnType, decimal_size
from fileloop_assets.shaping import forms
from fileloop_assets.shaping.forms import Spelling, Tally

_MARK_BITS = {".": forms.POINT, ",": forms.COMMA}
_EITHER_MARK = forms.POINT | forms.COMMA
_OPEN_MARK = forms.OPEN_POINT | forms.OPEN_COMMA
_DOUBLE_DIGITS = 308
_SIMPLE_KINDS = {
    forms.BOOLEAN: "boolean",
    forms.DATE: "date",
    forms.TIME: "time",
    forms.TIMESTAMP: "timestamp",
    forms.DATE | forms.TIMESTAMP: "timestamp",
    forms.INSTANT: "timestamptz",
}

Summary: TypeAlias = tuple[tuple[int, int, int], ...]
"""The form, digits and scale of a column's tallies. Many columns of many files share one."""


class Profile(NamedTuple):
    """One column of one file."""

    kind: ColumnType
    """The narrowest type that loses nothing."""
    spelling: Spelling = Spelling()
    form: int = 0
    """The forms of all its values together."""
    digits: int = 0
    scale: int = 0
    doubt: int = 0
    """The forms, if any, that the file leaves open, that contradict a setting or are errors."""


def summary(tallies: Sequence[Tally]) -> Summary:
    """Serials lose their claim to be dates here if they outnumber the real dates."""
    if len(tallies) == 1:
        return (tallies[0][:3],)
    drop = 0
    if serials := sum([one.total for one in tallies if one.form & forms.SERIAL]):
        dates = sum(one.total for one in tallies if one.form & forms.DATED)
        drop = forms.SERIAL if serials > dates else 0
    return tuple(sorted({(one.form & ~drop, one.digits, one.scale) for one in tallies}))


def evidence(summaries: Iterable[Summary]) -> int:
    """What whole columns of numbers and dates show of the file's decimal mark and date order."""
    return reduce(or_, map(_evidence, summaries), 0)


@lru_cache(maxsize=4_096)
def _evidence(found: Summary) -> int:
    seen = _together(found)
    if seen & forms.KINDS == forms.NUMBER and seen & _EITHER_MARK != _EITHER_MARK:
        return seen & _EITHER_MARK
    if not seen & forms.KINDS & ~forms.DATED and seen & forms.NO_ORDER != forms.NO_ORDER:
        return seen & forms.NO_ORDER
    return 0


@lru_cache(maxsize=16_384)
def profile(found: Summary, told: Spelling, shown: int, semicolons: bool) -> Profile:
    """`told` is what the settings say, and `shown` is the evidence of the whole file."""
    found = _one_reading(found, told)
    seen = _together(found)
    kinds = seen & forms.KINDS
    text = Profile("text", Spelling(told.declared), seen)
    if told.declared == "text":
        return text._replace(form=forms.MARKED)  # nobody has looked, so there may be marks
    if not kinds:
        return text._replace(kind=BLANK)
    if seen & forms.ERROR and kinds != forms.TEXT and forms.TEXT not in (one[0] for one in found):
        return text._replace(doubt=forms.ERROR)
    if kinds == forms.NUMBER:
        return _numbers(found, told, shown, semicolons) or text
    if kinds == forms.BOOLEAN and seen & forms.WORD and not told.declared:
        return text
    if kinds not in _SIMPLE_KINDS or (seen & forms.INEXACT and not told.declared):
        return text
    if seen & forms.NO_ORDER == forms.NO_ORDER:
        return text
    order, doubt = _order(seen, told.order, shown)
    spelling = Spelling(told.declared, order=order, formats=told.formats)
    return Profile(_SIMPLE_KINDS[kinds], spelling, seen, doubt=doubt)


def _together(found: Summary) -> int:
    return reduce(or_, (form for form, _, _ in found), 0)


def _one_reading(found: Summary, told: Spelling) -> Summary:
    """Numbers that can be dates are dates only in a column with nothing but dates."""
    seen = _together(found)
    if not seen & (forms.SERIAL | forms.FORMATTED):
        return found
    dates = (
        (seen & forms.DATED or told.declared in ("date", "timestamp"))
        and not forms.is_number(told.declared)
        and all(form & (forms.DATED | forms.SERIAL | forms.WORD) for form, _, _ in found)
    )

    def chosen(form: int) -> int:
        if not form & forms.NUMBER:
            return form
        if not dates:
            return form & ~forms.DATED
        serial = forms.TIMESTAMP if form & forms.FRACTION else forms.DATE
        return form & forms.MARKED | (form & forms.DATED or serial)

    return tuple((chosen(form), digits, scale) for form, digits, scale in found)


def _numbers(found: Summary, told: Spelling, shown: int, semicolons: bool) -> Profile | None:
    seen = _together(found)
    numbers = [one for one in found if one[0] & forms.NUMBER]
    if seen & _EITHER_MARK == _EITHER_MARK or all(form & forms.CODE for form, _, _ in numbers):
        return None
    mark, doubt = _decimal_mark(seen, told, shown, semicolons)
    if mark is None:
        return None
    thousands = forms.OPEN_COMMA if mark == "." else forms.OPEN_POINT
    numbers = [
        (form & ~forms.FRACTION, digits + 3, 0) if form & thousands else (form, digits, scale)
        for form, digits, scale in numbers
    ]
    seen = seen & ~forms.FRACTION | _together(tuple(numbers))
    if not seen & (forms.FRACTION | forms.OVERFLOW):
        kind = "bigint"
    else:
        kind = "text" if seen & forms.INEXACT and not told.declared else "double"
    return Profile(
        kind,
        Spelling(told.declared, mark, told.thousands),
        seen,
        max(digits for _, digits, _ in numbers),
        max(scale for _, _, scale in numbers),
        doubt,
    )


def _decimal_mark(
    seen: int, told: Spelling, shown: int, semicolons: bool
) -> tuple[str | None, int]:
    """The column's decimal mark and its doubt. No mark means that the column is text."""
    if told.decimal:
        against = seen & _EITHER_MARK & ~_MARK_BITS[told.decimal]
        # Beside numbers that obey the setting, 1.5 is a version or a size.
        if against and shown & _MARK_BITS[told.decimal]:
            return None, 0
        return told.decimal, against
    for known in (seen, shown):
        if known & _EITHER_MARK in _MARK_BITS.values() and seen & (_EITHER_MARK | _OPEN_MARK):
            return "." if known & forms.POINT else ",", 0
    if told.thousands is not None and seen & _OPEN_MARK != _OPEN_MARK:
        return "," if seen & forms.OPEN_COMMA else ".", 0
    point_is_open = semicolons or shown & forms.COMMA
    return ".", seen & (_OPEN_MARK if point_is_open else forms.OPEN_COMMA)


def _order(seen: int, told: str | None, shown: int) -> tuple[str | None, int]:
    if not seen & (forms.NO_ORDER | forms.OPEN_ORDER):
        return None, 0
    if told and not seen & forms.RULES_OUT[told]:
        return told, 0
    if told and told != "ymd":
        return told, forms.RULES_OUT[told]
    for known in (seen, seen | shown):
        left = [order for order, bit in forms.RULES_OUT.items() if not known & bit]
        if len(left) == 1 or (left and not seen & forms.OPEN_ORDER):
            return left[0], 0
    return None, forms.OPEN_ORDER


def fits(column: Profile, wanted: ColumnType) -> bool:
    """Whether the type holds every value. Only a declared type may round one."""
    if wanted == "text" or column.kind == BLANK:
        return True
    declared = column.spelling.declared == wanted
    if not forms.is_number(wanted):
        return column.kind == wanted or (column.kind, wanted) == ("date", "timestamp")
    if not column.spelling.decimal:
        return False
    if exact := decimal_size(wanted):
        precision, scale = exact
        return column.digits <= precision - scale and (declared or column.scale <= scale)
    if wanted == "double":
        return (declared or not column.form & forms.INEXACT) and column.digits <= _DOUBLE_DIGITS
    return column.kind == "bigint"


def narrowest(columns: Iterable[Profile]) -> ColumnType:
    """The narrowest type that holds the values of all those columns."""
    valued = [column for column in columns if column.kind != BLANK]
    if not valued:
        return BLANK
    for wanted in (valued[0].kind, "double", "timestamp"):
        if all(fits(column, wanted) for column in valued):
            return wanted
    return "text"
