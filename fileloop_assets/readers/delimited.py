"""Delimited text as blocks of rows. Polars parses a regular block; `fields` takes any other."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from types import MappingProxyType

import polars as pl

from fileloop_assets.errors import BadFile
from fileloop_assets.readers.fields import (
    LINE,
    OpenQuote,
    find_separator,
    opening_quote,
    records,
    well_quoted,
)
from fileloop_assets.readers.source import FIELDS, SURPLUS, Row
from fileloop_assets.readers.text import PIECE, pieces
from fileloop_assets.settings.reading import Limits, Read
from fileloop_assets.shaping.cells import ROW

_SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?[^\w\r\n]*(?:\r\n?|\n|\Z)', re.IGNORECASE)
_START_PIECES = 2
_LONGEST_ROW = 16 * PIECE
_WORTH_HALVING = 16_384
_MOST_SPARE_FIELDS = 16_384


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
        self.is_tidy = not self.is_small  # small files are looked over together, at less cost
        self._wants_last_line = read.trailer is not None
        self._head: list[Row] = []

    def head(self, rows: int) -> list[Row]:
        if len(self._head) < rows:
            self._head = []
            # `blocks` reports an open quote, with its row, if it lies within the table.
            with suppress(OpenQuote):
                found = islice(records(self._start, self._mark, self._skip), rows)
                for number, (fields, _) in enumerate(found, 1):
                    self._head.append(Row(number, fields))
        return self._head[:rows]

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
        yield piece.removesuffix("\x1a"), True  # the end-of-file mark of DOS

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
        # Halving keeps the slow way to the stretch that needs it, such as a footer.
        while size > 0:
            if (frame := _regular(text[:size], self._mark, columns)) is not None:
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
        text[0] == " " or text[-1] == " " or _has(text, f" {edge}|{edge} ")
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


def _regular(text: str, separator: str, columns: range) -> pl.DataFrame | None:
    """The rows, if each has as many fields as the first and every quote is in its place."""
    if "\r" in text and "\n" not in text and '"' not in text:
        text = text.replace("\r", "\n")
    if not separator.isascii() or ("\r" in text and _has(text, r"\r(?:[^\n]|\z)")):
        return None
    quoted = '"' in text and _has(text, well_quoted(separator))
    if '"' in text and not quoted and _has(text, opening_quote(separator)):
        return None
    width = next((len(row) for row, _ in records(text, separator) if row != [""]), 0)
    if not columns.stop <= width <= columns.stop + _MOST_SPARE_FIELDS:
        return None
    names = list(map(str, range(width)))
    try:
        # A first row of our own keeps polars from taking "x^" for the start of a zlib stream.
        frame = pl.read_csv(
            f"{separator * (width - 1)}\n{text}".encode(),
            has_header=False,
            separator=separator,
            quote_char='"' if quoted else None,
            schema=dict.fromkeys(names, pl.String),
        ).slice(1)
    except pl.exceptions.PolarsError:
        return None
    if frame.to_series(-1).has_nulls() and _has_short_rows(frame, text, separator, quoted):
        return None
    if width == len(columns):
        return frame
    wanted, beyond = frame.columns[columns.start : columns.stop], frame[:, columns.stop :]
    if filled := [one.name for one in beyond if one.null_count() < len(one)]:
        surplus = pl.coalesce(pl.col(filled).str.strip_chars().replace("", None))
        return frame.select(*wanted, surplus.alias(SURPLUS))
    return frame[wanted]


def _has(text: str, pattern: str) -> bool:
    return bool(pl.Series([text]).str.contains(pattern)[0])


def _has_short_rows(frame: pl.DataFrame, text: str, separator: str, quoted: bool) -> bool:
    """Polars pads a short row with nulls, so the separators are counted. In doubt, yes."""
    blank = frame.select(pl.all_horizontal(pl.all().is_null())).to_series().sum()
    if blank:
        return blank < frame.to_series(-1).null_count()
    found = text.count(separator)
    if quoted:
        inside = pl.all().str.count_matches(separator, literal=True).sum()
        found -= sum(frame.select(inside).row(0))
    return found != frame.height * (frame.width - 1)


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
