"""The words for a column whose values are in doubt, or do not fit a type."""

from collections.abc import Sequence
from itertools import combinations

from fileloop_assets.records import ColumnType, decimal_size
from fileloop_assets.shaping import forms
from fileloop_assets.shaping.forms import Spelling, Tally
from fileloop_assets.shaping.profiles import Profile, fits, profile

_SHOWN_CHARACTERS = 60
_SHOWN_NAMES = 20
_HELD = {
    "bigint": "whole numbers",
    "double": "numbers with fractions",
    "boolean": "true and false",
    "timestamptz": "timestamps with offsets",
    "text": "text",
}


def quoted(value: str | None) -> str:
    """A user's text on one line, short, and with no control character for a terminal to obey."""
    text = (value or "").lstrip(forms.MARKS)
    if len(text) > _SHOWN_CHARACTERS:
        text = text[:_SHOWN_CHARACTERS] + "…"
    return '"' + "".join(one if one.isprintable() else repr(one)[1:-1] for one in text) + '"'


def listed(names: Sequence[str]) -> str:
    more = len(names) - _SHOWN_NAMES
    shown = ", ".join(map(quoted, names[:_SHOWN_NAMES]))
    return f"{shown} and {more:,} more" if more > 0 else shown or "none"


def place(file: str, sheet: str | None) -> str:
    return file if sheet is None else f"{file}, sheet {quoted(sheet)}"


def holds(file: str, name: str, example: Tally) -> str:
    row = f"row {example.row}" if example.row else "a row from the transform"
    where = place(file, example.sheet)
    return f"{where}: {row} has {quoted(example.value)} in column {quoted(name)}"


def doubt(file: str, name: str, column: Profile, tallies: Sequence[Tally]) -> str:
    start = holds(file, name, next(one for one in tallies if one.form & column.doubt))
    text = "or make the column text in columns.types."
    if column.doubt == forms.ERROR:
        return f"{start}, a spreadsheet's error. Correct it, or set read.error_cells to blank."
    if column.doubt & (forms.OPEN_POINT | forms.OPEN_COMMA):
        return (
            f"{start}, and nothing in the file says whether that mark sets off decimals or "
            f'thousands. Set read.decimal to "." or ",", {text}'
        )
    if column.doubt == forms.OPEN_ORDER:
        return (
            f"{start}, and nothing in the file says which part is the day. "
            f"Set read.date_order to dmy, mdy or ymd, {text}"
        )
    setting = (
        f'read.decimal "{column.spelling.decimal}"'
        if column.spelling.decimal
        else f"read.date_order {column.spelling.order}"
    )
    return f"{start}, which goes against {setting}. Set it for this file in overrides, {text}"


def odd_one(column: Profile, tallies: Sequence[Tally], wanted: ColumnType) -> Tally | None:
    """The first value that keeps a column from a type."""
    for one in tallies:
        alone = profile((one[:3],), column.spelling, 0, False)
        if not one.form & forms.SERIAL and (alone.doubt or not fits(alone, wanted)):
            return one
    # Each fits alone, so they disagree with one another, as 1.5 and 1,5 do.
    odd = [one for one in tallies if one.form & (forms.POINT | forms.COMMA | forms.NO_ORDER)]
    return min(odd or tallies, key=lambda one: one.total, default=None)


def clash(file: str, name: str, tallies: Sequence[Tally]) -> str | None:
    """A note on two values that each have a type, but none together, as 1.5 and 1,5."""

    def is_text(*some: Tally) -> bool:
        return profile(tuple(one[:3] for one in some), Spelling(), 0, False).kind == "text"

    for one, other in combinations([one for one in tallies if not is_text(one)], 2):
        if is_text(one, other) and not (one.form | other.form) & forms.WORD:
            sheet = "" if other.sheet == one.sheet else f" of sheet {quoted(other.sheet)}"
            return (
                f"{holds(file, name, one)}, and row {other.row}{sheet} has {quoted(other.value)}. "
                "That column is text because no one way of reading takes both. Write them alike "
                "in the file, or make the column text in columns.types."
            )
    return None


def misfit(
    file: str, name: str, column: Profile, tallies: Sequence[Tally], wanted: ColumnType
) -> str:
    """The start of a sentence that says which value does not fit."""
    if example := odd_one(column, tallies, wanted):
        return holds(file, name, example)
    held = _HELD.get(column.kind, f"{column.kind}s")
    if decimal_size(wanted) and column.spelling.decimal:
        held = f"numbers of up to {column.digits} digits and {column.scale} decimals"
    return f"{file}: column {quoted(name)} holds {held}"


def undeclared(file: str, name: str, column: Profile, tallies: Sequence[Tally]) -> str | None:
    """The reason to refuse a column whose values are not of the type declared for it."""
    wanted = column.spelling.declared
    if not wanted or column.doubt or fits(column, wanted):
        return None
    return (
        f"{misfit(file, name, column, tallies, wanted)}, but columns.types makes it {wanted}. "
        "Correct the file, list the value in read.null_values if it means no value, or change "
        "the type."
    )


def first_line(error: BaseException) -> str:
    """A library's message, cut to fit within a sentence."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")[:300]
