"""The table within a text file or a sheet: its block, its header, its rows and its end."""

import re
from collections.abc import Iterator
from itertools import pairwise

import polars as pl

from fileloop_assets.errors import BadFile
from fileloop_assets.names import column_name
from fileloop_assets.readers import footer
from fileloop_assets.readers.doubts import check_is_one_table
from fileloop_assets.readers.header import find_header
from fileloop_assets.readers.headings import joined_names
from fileloop_assets.readers.labels import from_cell, from_path
from fileloop_assets.readers.looks import filled, is_underline, reach
from fileloop_assets.readers.pages import Pages, without_underlines, words_of
from fileloop_assets.readers.source import FIELDS, SURPLUS, Row, Source, above, letters, position
from fileloop_assets.settings.model import Pipeline
from fileloop_assets.shaping.cells import ROW, Fault
from fileloop_assets.shaping.reasons import place, quoted

_HEAD_ROWS = 24
_MOST_HEAD_ROWS = 5_000
_TAIL_ROWS = 16


class Unreadable(BadFile):
    """A refusal that came while reading, already with the file's name."""


def _block(address: str | None) -> tuple[int, int, int | None, int | None]:
    """The top row and left column of read.range, then the bottom and right, if it gives them."""
    if not address:
        return 1, 0, None, None
    (top, left), (bottom, right) = map(position, address.split(":"))
    return top or 1, left, bottom, right


class Table:
    """A Part. A small table is read and checked at once, a large one as its blocks are taken."""

    def __init__(self, file: str, source: Source, pipeline: Pipeline) -> None:
        self.file, self.sheet = file, source.sheet
        self.semicolons = source.separator == ";"
        self.is_small = source.is_small
        self.trailer: str | None = None
        self.faults: list[Fault] = []
        self._source = source
        self._as_written = pipeline.target.as_written
        self._read, rules = pipeline.rules_for(file)
        top, self._left, self._bottom, self._right = _block(self._read.range)
        places = [position(one.cell)[0] or 0 for one in rules.from_cells.values() if one.cell]
        head = self._head(max([top, *self._read.header_row, *places]))
        self._found: Row | None = None
        """The header, if no setting vouches for it."""
        self.header_rows, spellings = self._header(head, top)
        if len(spellings) > pipeline.limits.columns:
            raise BadFile(
                f"has {len(spellings):,} columns, and the limit is {pipeline.limits.columns:,}. "
                "Check read.separator, or raise limits.columns."
            )
        self._first = self._read.data_row or max(self.header_rows, default=top - 1) + 1
        self._columns = range(self._left, self._left + len(spellings))
        self._is_underlined = self._has_underline(head)
        titles = head[: min(self.header_rows, default=self._first) - 1]
        self.labels = from_path(file, rules.from_path)
        shown = {name: from_cell(name, one, head, titles) for name, one in rules.from_cells.items()}
        self.labels |= shown
        self._pages = self._paged(head, shown, refuses=not (pipeline.filter or self._as_written))
        self._held = list(self._checked()) if source.is_small else None
        self._names = self._named(spellings)
        self.headers = {
            name: spellings[at - self._left] or name for at, name in self._names.items()
        }
        self.cells = sum(frame.height for frame in self._held or ()) * len(self.headers)
        self._note_faults()

    @property
    def is_tidy(self) -> bool:
        return self._source.is_tidy

    def blocks(self) -> Iterator[pl.DataFrame]:
        wanted = [ROW, *map(str, self._names)]
        neutral = [ROW, *map(str, range(len(self._names)))]
        try:
            for frame in self._checked() if self._held is None else self._held:
                if frame.columns != neutral:
                    frame = frame[wanted]
                    frame.columns = neutral
                yield frame
        except BadFile as error:
            raise Unreadable(f"{place(self.file, self.sheet)}: {error}") from None

    def _head(self, needed: int) -> list[Row]:
        """Enough rows to get past blank ones and titles."""
        size = needed + _HEAD_ROWS
        while True:
            head = self._source.head(size)
            latest = head[needed - 1 :][-_HEAD_ROWS // 2 :]
            if len(head) < size or size > _MOST_HEAD_ROWS + needed:
                return head
            if all(reach(row.cells) > 2 for row in latest) or (
                size > 4 * _HEAD_ROWS + needed and any(reach(row.cells) for row in latest)
            ):
                return head
            size = size * 5

    def _header(self, head: list[Row], top: int) -> tuple[tuple[int, ...], list[str]]:
        read = self._read
        if read.column_names:
            first = next((row for row in head[top - 1 :] if reach(row.cells)), None)
            named = first and tuple(map(column_name, first.cells)) == read.column_names
            own = (first.number,) if first and named else ()
            return read.header_row or own, list(read.column_names)
        head = self._in_range(head)
        if not read.header_row:
            sure = not self._as_written and not read.data_row
            found = find_header(head[top - 1 : self._bottom], sure=sure)
            self._found = found if sure else None
            return (found.number,), joined_names([found.cells])
        rows = [row.cells for row in head if row.number in read.header_row]
        if len(rows) < len(set(read.header_row)) or not any(map(reach, rows)):
            raise BadFile(
                f"has nothing in row {max(read.header_row)}, which read.header_row names. "
                "For some files only, set it in overrides."
            )
        return read.header_row, joined_names(rows)

    def _has_underline(self, head: list[Row]) -> bool:
        rows = self._in_range(head[self._first - 1 : self._first]) if self.header_rows else []
        width = len(self._columns)
        return not self._as_written and any(is_underline(row.cells, width) for row in rows)

    def _in_range(self, rows: list[Row]) -> list[Row]:
        if not self._read.range:
            return rows
        stop = None if self._right is None else self._right + 1
        return [Row(row.number, row.cells[self._left : stop]) for row in rows]

    def _paged(self, head: list[Row], labels: dict[str, str], *, refuses: bool) -> Pages | None:
        """None where the header cannot come again."""
        top = self._in_range(head[: self._first - 1])
        named = [row for row in top if row.number in self.header_rows]
        header = max(reversed(named), key=lambda row: filled(row.cells), default=None)
        if header is None or self._source.has_once(words_of(header)):
            return None
        return Pages(top, header, labels, refuses=refuses)

    def _is_inside(self, number: int) -> bool:
        """Whether that row lies among the data, as far as the table's end is known."""
        end = self._end or (self._bottom + 1 if self._bottom else None)
        return number >= self._first and (end is None or number < end)

    def _named(self, spellings: list[str]) -> dict[int, str]:
        """The name of each column that has a header or a value, by its position."""
        names = {at: column_name(text) for at, text in zip(self._columns, spellings, strict=True)}
        if unnamed := [str(at) for at, name in names.items() if not name]:
            for frame in self._checked() if self._held is None else self._held:
                for one in frame[unnamed]:
                    if one.null_count() < len(one) and (one.str.strip_chars() != "").any():
                        names[int(one.name)] = f"column_{letters(int(one.name)).lower()}"
        places: dict[str, int] = {}
        for at, name in names.items():
            if name and places.setdefault(name, at) != at:
                raise BadFile(
                    f"columns {letters(places[name])} and {letters(at)} are both named "
                    f"{quoted(name)}. Rename one in the file. If the header has two rows, set "
                    "read.header_row to both; or name every column with read.column_names."
                )
        return {at: name for name, at in places.items()}

    def _note_faults(self) -> None:
        if not self._source.faults or self._read.error_cells == "blank":
            return
        for (row, at), what in sorted(self._source.faults.items()):
            if self._is_inside(row + 1) and at in self._names:
                self.faults.append(Fault(self._names[at], f"{letters(at)}{row + 1}", what))

    def _checked(self) -> Iterator[pl.DataFrame]:
        """The data rows. The last ones are held back until the table's end is known."""
        self._end: int | None = None
        self._short_rows = 0
        held: pl.DataFrame | None = None
        for frame in self._raw():
            if held is not None:
                tail = footer.last_rows(held, _TAIL_ROWS + (self._read.footer_rows or 0))
                done = above(held, tail[0].number) if tail else held
                yield self._regular(self._alone(done))
                frame = pl.concat([held.slice(done.height), frame], how="diagonal")
            held = frame
            pattern = self._read.footer_from
            if pattern and (kept := footer.before_footer(frame, pattern)) is not None:
                held, self._end = kept, frame.item(kept.height, 0)
                break
        assert held is not None
        yield self._regular(self._alone(self._ended(held)), is_last=True)

    def _alone(self, frame: pl.DataFrame) -> pl.DataFrame:
        if self._found and not self._read.range:
            check_is_one_table(frame, self._found)
        return frame

    def _raw(self) -> Iterator[pl.DataFrame]:
        frames = self._source.blocks(self._first, self._bottom, self._columns)
        if self._right is not None and self._columns.stop > self._right:
            frames = (frame.drop(SURPLUS, strict=False) for frame in frames)
        if self._is_underlined:
            frames = (without_underlines(frame, len(self._columns)) for frame in frames)
        return self._pages.cleared(frames, self._source) if self._pages else frames

    def _ended(self, frame: pl.DataFrame) -> pl.DataFrame:
        read = self._read
        whole = frame
        if read.trailer:
            frame = self._without_trailer(frame, read.trailer)
        if frame.height < whole.height:
            self._end = whole.item(frame.height, 0)
        sums = self._sums_without_result()
        frame = shown = footer.with_sums(frame, sums) if sums else frame
        if read.footer_rows:
            frame = footer.without_footer_rows(frame, read.footer_rows, self._raw)
        if frame.height < shown.height:
            self._end = shown.item(frame.height, 0)
        if read.footer_rows != 0 and not self._as_written:
            frames = (lambda: iter([frame])) if self.is_small else self._raw
            footer.check_no_total(frame, frames, self._source.sum_rows, read.footer_rows or 0)
        return whole.head(frame.height) if sums else frame

    def _sums_without_result(self) -> list[tuple[int, int]]:
        """Rows and columns of such cells within the table. A running sum is in every row."""
        rows = self._source.sum_rows
        return [
            (row + 1, at)
            for row, at in (self._source.faults if rows else ())
            if row in rows and row - 1 not in rows and at in self._columns
            if row >= self._first and self._is_inside(row + 1)
        ]

    def _without_trailer(self, frame: pl.DataFrame, pattern: str) -> pl.DataFrame:
        if self._end or self._bottom:
            for _ in self._source.blocks(self._first, None, self._columns):
                pass  # the trailer lies below the table's end
        line = self._source.last_line or ""
        if not re.search(pattern, line):
            raise BadFile(
                f"ends with {quoted(line)}, which read.trailer does not fit, so it may be cut off. "
                "Send it again, or change the pattern."
            )
        self.trailer = line
        last = [] if self._end or self._bottom else footer.last_rows(frame, 1)
        return above(frame, last[0].number) if last else frame

    def _regular(self, frame: pl.DataFrame, is_last: bool = False) -> pl.DataFrame:
        """Refuses rows with surplus values, broken rows and a cut-off last row."""
        if frame.width == len(self._columns) + 1:
            return frame
        width = self._columns.stop
        if SURPLUS in frame and (surplus := frame.select(ROW, SURPLUS).drop_nulls()).height:
            number, value = surplus.row(0)
            cure = (
                "Put quotes around values that hold the separator, or check read.separator and"
                if self._source.separator
                else "Name that column, or leave it out with read.range, or check"
            )
            raise BadFile(
                f"row {number} has {quoted(value)} beyond the last named column, "
                f"{letters(width - 1)}. {cure} read.header_row."
            )
        short = frame.select(ROW, FIELDS).drop_nulls().rows() if FIELDS in frame else []
        for (number, fields), (following, more) in pairwise(short):
            if (
                following == number + 1
                and fields + more == width + 1
                and len(short) <= max(2, frame.height // 4) < frame.height
            ):
                raise BadFile(
                    f"rows {number} and {following} look like one row that a line break split. "
                    "Put quotes around values that hold a line break."
                )
        self._short_rows += len(short)
        if is_last and short and short[-1][0] == footer.last_rows(frame, 1)[0].number:
            # Some programs leave out a row's last blanks. They do it throughout, and end the line.
            habit = self._short_rows > 1 and self._source.ends_line and short[-1][1] > 1
            if not habit:
                raise BadFile(
                    f"the last row, {short[-1][0]}, has {short[-1][1]} of {width} fields, so the "
                    "file looks cut off. Send it again, or set read.footer_rows if that is a note."
                )
        return frame.drop(SURPLUS, FIELDS, strict=False)
