"""Delimited text as blocks of rows. Polars parses a regular block; `fields` takes any other."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from types import MappingProxyType

import polars as pl

from fileloop_assets.errors import BadFile
from fileloop_assets.readers.fields import LINE, OpenQuote, find_separator, records
from fileloop_assets.readers.regular import covers, cut_to, has, regular, split_together
from fileloop_assets.readers.source import FIELDS, SURPLUS, Row
from fileloop_assets.readers.text import PIECE, pieces
from fileloop_assets.settings.reading import Limits, Read
from fileloop_assets.shaping.cells import ROW

SHORT = 1 << 17

_DOS_END = "\x1a"
_SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?[^\w\r\n]*(?:\r\n?|\n|\Z)', re.IGNORECASE)
_START_PIECES = 2
_LONGEST_ROW = 4 * PIECE
_WORTH_HALVING = 16_384


class Delimited:
    """A Source. A file of one piece is read from disk once; a larger one, at each pass."""

    sheet: str | None = None
    faults: Mapping[tuple[int, int], str] = MappingProxyType({})
    sum_rows: frozenset[int] = frozenset()

    def __init__(self, path: Path, read: Read, limits: Limits) -> None:
        self._pieces = partial(pieces, path, read.encoding, limits)
        start = list(islice(self._pieces(), _START_PIECES))
        self.is_small = len(start) < _START_PIECES
        self._start = text = "".join(start)
        hint = _SEP_LINE.match(text)
        self._skip = hint.end() if hint else 0
        self._mark = read.separator or (hint[1] if hint else find_separator(text, 0))
        self.separator: str | None = self._mark
        self.last_line: str | None = None
        self.ends_line = True
        self.is_tidy = not self.is_short  # short files are looked over together, at less cost
        self._wants_last_line = read.trailer is not None
        self._head: list[Row] = []
        self._split: pl.DataFrame | None = None

    @property
    def is_short(self) -> bool:
        return self.is_small and len(self._start) <= SHORT

    @staticmethod
    def parse_together(sources: Sequence["Delimited"]) -> None:
        """Parses short files ahead of their `blocks`. It changes only how fast those come."""
        texts = [(one._start[one._skip :].removesuffix(_DOS_END), one._mark) for one in sources]
        for at, frame in split_together(texts).items():
            sources[at]._split = frame

    def head(self, rows: int) -> list[Row]:
        if len(self._head) < rows:
            self._head = []
            # `blocks` reports an open quote, with its row, if it lies within the table.
            with suppress(OpenQuote):
                found = islice(records(self._start, self._mark, self._skip), rows)
                for number, (fields, _) in enumerate(found, 1):
                    self._head.append(Row(number, fields))
        return self._head[:rows]

    def has_once(self, words: Iterable[str]) -> bool:
        text = self._start.lower() if self.is_small else ""
        return any(text.find(word) == text.rfind(word) >= 0 for word in map(str.lower, words))

    def blocks(self, first: int, last: int | None, columns: range) -> Iterator[pl.DataFrame]:
        number, text, skip = 1, "", self._skip
        for piece, is_last in self._marked_pieces():
            text, skip = text + piece[skip:], 0
            end = len(text) if is_last else _last_row_end(text)
            whole = text[:end]  # cut once, as each cut is a copy
            self._note_ending(whole)
            start, number = self._passed_over(whole, number, first)
            self.is_tidy = self.is_tidy and _is_tidy(whole[start:], self._mark)
            while number >= first and start < end:
                frame, used = self._parsed(whole[start:], number, columns, is_last)
                start, number = start + used, number + frame.height
                if last and number > last:
                    yield frame.head(max(0, frame.height - (number - 1 - last)))
                    return
                yield frame
                if not used:
                    break
            text = text[start:]
            if len(text) > _LONGEST_ROW or (is_last and text):
                raise _never_ends(number)
        if number <= first:
            yield _frame([], columns, first)

    def _marked_pieces(self) -> Iterator[tuple[str, bool]]:
        rest = iter([self._start]) if self.is_small else self._pieces()
        piece = next(rest)
        for following in rest:
            yield piece, False
            piece = following
        yield piece.removesuffix(_DOS_END), True

    def _note_ending(self, text: str) -> None:
        self.ends_line = text.endswith(("\n", "\r"))
        if self._wants_last_line and (filled := len(text.rstrip(f" \t\r\n{self._mark}"))):
            start = max(text.rfind("\n", 0, filled), text.rfind("\r", 0, filled)) + 1
            line = LINE.match(text, start)
            self.last_line = line and line[1]

    def _passed_over(self, text: str, number: int, first: int) -> tuple[int, int]:
        start = 0
        with suppress(OpenQuote):
            for _, end in islice(records(text, self._mark), max(0, first - number)):
                start, number = end, number + 1
        return start, number

    def _parsed(
        self, text: str, number: int, columns: range, is_last: bool
    ) -> tuple[pl.DataFrame, int]:
        """Rows from the start of the text, and how many characters they take."""
        size = len(text)
        if self._split is not None and covers(self._split.width, columns):
            return cut_to(self._split.slice(number - 1), columns).with_row_index(ROW, number), size
        # Halving keeps the slow way to the stretch that needs it, such as a footer.
        while size > 0:
            if (frame := regular(text[:size], self._mark, columns)) is not None:
                return frame.with_row_index(ROW, number), size
            if size < _WORTH_HALVING:
                break
            size = _last_row_end(text[: size // 2])
        rows, used = [], 0
        try:
            for fields, used in records(text, self._mark):  # noqa: B007
                rows.append(fields)
        except OpenQuote as quote:
            if is_last or not quote.at_end:
                raise _never_ends(number + len(rows)) from None
        return _frame(rows, columns, number), used


def _is_tidy(text: str, separator: str) -> bool:
    if not text.isascii() or any(mark in text for mark in '"\t\v\f' if mark != separator):
        return False
    edge = rf"[\x{{{ord(separator):x}}}\r\n]"
    return " " not in text or not (
        text[0] == " " or text[-1] == " " or has(text, f" {edge}|{edge} ")
    )


def _never_ends(number: int) -> BadFile:
    return BadFile(
        f"row {number} does not end: a quote in it is never closed, or the file is cut off. "
        'Send it again, or write a quote within a quoted value as "".'
    )


def _last_row_end(text: str) -> int:
    """Where the last whole row probably ends: at a line end with no quote left open."""
    end = last = text.rfind("\n") + 1 or text.rfind("\r", 0, -1) + 1
    if '"' not in text:
        return end
    quotes = text.count('"', 0, end)
    for _ in range(100):
        if quotes % 2 == 0:
            return end or last
        earlier = text.rfind("\n", 0, end - 1) + 1
        quotes, end = quotes - text.count('"', earlier, end), earlier
    return last


def _frame(rows: list[list[str]], columns: range, number: int) -> pl.DataFrame:
    stop = columns.stop
    turned = list(zip_longest(*(row[columns.start : stop] for row in rows)))
    turned += [(None,) * len(rows)] * (len(columns) - len(turned))
    data = {
        str(at): pl.Series(values, dtype=pl.String).replace("", None)
        for at, values in zip(columns, turned, strict=True)
    }
    if any(len(row) > stop for row in rows):
        beyond = [next(filter(None, map(str.strip, row[stop:])), None) for row in rows]
        data[SURPLUS] = pl.Series(beyond, dtype=pl.String)
    short = [len(row) if len(row) < stop and "".join(row).strip() else None for row in rows]
    if any(short):
        data[FIELDS] = pl.Series(short, dtype=pl.UInt32)
    return pl.DataFrame(data).with_row_index(ROW, number)
