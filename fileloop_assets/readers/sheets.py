"""A workbook's sheets as Sources: which are read, merged cells, and stored numbers."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase

import polars as pl

from fileloop_assets.errors import BadFile
from fileloop_assets.readers.grid import CellKind, Grid
from fileloop_assets.readers.source import SURPLUS, Row
from fileloop_assets.readers.workbook import Workbook
from fileloop_assets.settings.reading import Read
from fileloop_assets.shaping import forms
from fileloop_assets.shaping.cells import ROW
from fileloop_assets.shaping.reasons import listed, quoted
from fileloop_assets.shaping.series import blanks

# A stored number could be misread only beside text such as 1,5, or if it is as long as 6.02e23.
_TYPED_IN = pl.col("text").filter(pl.col("kind") == int(CellKind.TEXT)).unique()
_CALLS_FOR_MARKS = (
    _TYPED_IN.str.contains(r"^[^a-z]*[0-9](?:[,，]|\.[0-9]{3}\.)[0-9]").any()
    | ((pl.col("kind") == int(CellKind.NUMBER)) & (pl.col("text").str.len_bytes() > 18)).any()
)
_SERIAL_OF_1970 = {False: 25_569, True: 24_107}
_NEAR_DAYS = 20 * 365
_FIRST_SERIAL = 367  # below it lie counts and the days that Excel gets wrong


def reads_several(read: Read) -> bool:
    """From the settings alone, so that every file of a pipeline has `_sheet` or none has."""
    return len(read.sheet) > 1 or any("*" in name or "?" in name for name in read.sheet)


def chosen_sheets(workbook: Workbook, read: Read) -> tuple[list[str], list[str]]:
    """The sheets to read, and the visible ones with data that the default leaves unread."""
    if not read.sheet:
        filled = [
            one.name for one in workbook.sheets if one.visible and workbook.has_data(one.name)
        ]
        if not filled:
            raise BadFile(f"has no visible sheet with data. {_present(workbook)}")
        return filled[:1], filled[1:]
    chosen: dict[str, None] = {}
    for wanted in read.sheet:
        names = [one.name for one in workbook.sheets if _folded(one.name) == _folded(wanted)] or [
            one.name
            for one in workbook.sheets
            if one.visible and fnmatchcase(_folded(one.name), _folded(wanted))
        ]
        if not names:
            raise BadFile(f"has no sheet {quoted(wanted)}. {_present(workbook)}")
        chosen |= dict.fromkeys(names)
    filled = [name for name in chosen if len(chosen) == 1 or workbook.has_data(name)]
    return filled or list(chosen)[:1], []


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def _present(workbook: Workbook) -> str:
    names = listed([one.name for one in workbook.sheets])
    return f"Its sheets are: {names}. Set read.sheet; for some files only, set it in overrides."


class Sheet:
    """A Source."""

    separator: str | None = None
    is_small = True
    ends_line = True
    is_tidy = False

    def __init__(self, grid: Grid, read: Read) -> None:
        self.sheet: str | None = grid.sheet
        self.sum_rows = grid.sum_rows
        self.faults: Mapping[tuple[int, int], str] = grid.faults
        self.last_line: str | None = None
        self._wants_last_line = read.trailer is not None
        columns = _spread(_marked(grid, read), grid)
        self._cells = pl.DataFrame({str(at): one for at, one in enumerate(columns)})

    def head(self, rows: int) -> list[Row]:
        return [
            Row(number, [text or "" for text in row])
            for number, row in enumerate(self._cells.head(rows).rows(), 1)
        ]

    def has_once(self, words: Iterable[str]) -> bool:
        return False

    def blocks(self, first: int, last: int | None, columns: range) -> Iterator[pl.DataFrame]:
        frame = self._cells.slice(first - 1, last and max(0, last - first + 1))
        if self._wants_last_line:
            filled = frame.filter(pl.any_horizontal(pl.all().str.strip_chars() != "")).tail(1)
            texts = [(text or "").lstrip(forms.MARKS) for row in filled.rows() for text in row]
            self.last_line = ",".join(texts).strip(",")
        have = frame.get_columns()
        wanted = [
            have[at] if at < len(have) else blanks(frame.height).alias(str(at)) for at in columns
        ]
        if beyond := [one.name for one in have[columns.stop :] if one.null_count() < len(one)]:
            surplus = pl.coalesce(pl.col(beyond).str.strip_chars().replace("", None))
            wanted.append(frame.select(surplus.alias(SURPLUS)).to_series())
        yield pl.DataFrame(wanted).with_row_index(ROW, first)


def _marked(grid: Grid, read: Read) -> list[pl.Series]:
    """The cells, with a mark before each stored number that could otherwise be misread."""
    columns, kinds = grid.cells.get_columns(), grid.kinds.get_columns()
    if not columns:
        return []
    everywhere = bool(read.decimal == "," or read.thousands) or _calls_for_marks(columns, kinds)
    for at, (texts, kind) in enumerate(zip(columns, kinds, strict=True)):
        is_number, is_date = kind == CellKind.NUMBER.value, kind == CellKind.DATE.value
        if not is_number.any() or not (everywhere or is_date.any()):
            continue
        numbers = is_number & texts.is_not_null()
        if everywhere:
            at_risk = numbers & texts.str.contains(r"\.|[0-9]{19}").fill_null(False)
            columns[at] = (forms.STORED + texts).zip_with(at_risk, texts)
        if is_date.any():
            dates = texts.filter(is_date)
            mark = forms.SERIAL_1904 if grid.from_1904 else forms.SERIAL_1900
            near = numbers & _near_dates(texts, dates, grid.from_1904)
            columns[at] = (mark + texts).zip_with(near, columns[at])
    return columns


def _calls_for_marks(columns: list[pl.Series], kinds: list[pl.Series]) -> bool:
    whole = pl.DataFrame({"text": pl.concat(columns), "kind": pl.concat(kinds)})
    return bool(whole.select(_CALLS_FOR_MARKS).item())


def _near_dates(texts: pl.Series, dates: pl.Series, from_1904: bool) -> pl.Series:
    """Where a number, read as a serial, lies within some years of the column's real dates."""
    days = dates.str.head(10).str.to_date("%F", strict=False).to_physical().drop_nulls()
    serials = (days + _SERIAL_OF_1970[from_1904]).sort()
    low, high = (serials[0], serials[-1]) if len(serials) else (0, -_NEAR_DAYS)
    values = texts.cast(pl.Float64, strict=False)
    return values.is_between(max(low - _NEAR_DAYS, _FIRST_SERIAL), high + _NEAR_DAYS).fill_null(
        False
    )


def _spread(columns: list[pl.Series], grid: Grid) -> list[pl.Series]:
    """Each merged cell's value in its whole range."""
    changed: dict[int, list[str | None]] = {}
    height = grid.cells.height
    for top, left, bottom, right in grid.merged:
        if left >= len(columns) or top >= height or (value := columns[left][top]) is None:
            continue
        rows = min(bottom + 1, height) - top
        for at in range(left, min(right + 1, len(columns))):
            if columns[at].null_count() == height:
                continue  # a column with nothing of its own only makes its neighbour wider
            if at not in changed:
                changed[at] = columns[at].to_list()
            changed[at][top : top + rows] = [value] * rows
    return [
        pl.Series(changed[at], dtype=pl.String) if at in changed else one
        for at, one in enumerate(columns)
    ]
