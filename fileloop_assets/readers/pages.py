"""What a printed report repeats on each page: its titles, its header and the page's number."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise

import polars as pl

from fileloop_assets.errors import BadFile
from fileloop_assets.readers import looks
from fileloop_assets.readers.looks import on_any_page
from fileloop_assets.readers.source import FIELDS, Row
from fileloop_assets.shaping.cells import ROW
from fileloop_assets.shaping.reasons import quoted

_MOST_PADDING = 64
_FIRST_WORD = re.compile(r"[^\W\d]+")


class Pages:
    """Blanks the rows around each repeat of the header that also stand around the header itself.

    A title elsewhere stays, since a row of data may read the same.
    """

    def __init__(self, top: Sequence[Row], header: Row, *, sure: bool) -> None:
        """`top` are the rows before the data. `sure` refuses a page that has another title."""
        self._header = [_text(cell) for cell in header.cells]
        self._above = {on_any_page(row.cells): row for row in top if row.number < header.number}
        self._above.pop("", None)
        self._below = {on_any_page(row.cells) for row in top if row.number > header.number}
        self._margin = len(top) + _MOST_PADDING
        self._sure = sure

    def cleared(self, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """A page may start in one frame and go on in the next, so a frame's last rows wait."""
        held: pl.DataFrame | None = None
        gone: set[int] = set()
        for frame in frames:
            if held is not None:
                done = max(0, held.height - self._margin)
                yield _blanked(held.head(done), gone)
                frame = pl.concat([held.slice(done), frame], how="diagonal", rechunk=False)
                gone = {number for number in gone if number >= frame.item(0, 0)}
            held = frame
            for at in self._repeats(frame):
                gone.update(self._around(frame, at))
        if held is not None:
            yield _blanked(held, gone)

    def _repeats(self, frame: pl.DataFrame) -> list[int]:
        named = [(at, text) for at, text in enumerate(self._header[: frame.width - 1]) if text]
        if len(named) < 2:
            return []  # in a single column, a value may well equal the name
        found = frame.to_series(named[0][0] + 1).str.contains(named[0][1], literal=True)
        if not found.any():
            return []
        for at, text in named[1:]:
            found = found & frame.to_series(at + 1).str.contains(text, literal=True)
        wanted = _padded(self._header, frame.width)
        return [
            at for at in found.arg_true() if _padded(_row(frame, at).cells, frame.width) == wanted
        ]

    def _around(self, frame: pl.DataFrame, header: int) -> Iterator[int]:
        yield frame.item(header, 0)
        for row in _filled(frame, range(header + 1, frame.height) if self._below else ()):
            if on_any_page(row.cells) not in self._below:
                break
            yield row.number
        left = dict(self._above)
        upwards = chain(_filled(frame, range(header - 1, -1, -1)), [Row(0, [])])
        for row, above in pairwise(upwards):
            if left.pop(on_any_page(row.cells), None) or looks.signs_off(row.cells, above.cells):
                yield row.number
            elif self._sure and _is_other_title(row, above, left):
                raise BadFile(
                    f"row {row.number} ({quoted(looks.first(row.cells))}) looks like a title above "
                    "a repeat of the header, but is not the first page's. Save each part as a file "
                    "of its own, or set filter to leave such rows out."
                )
            else:
                return


def _is_other_title(row: Row, above: Row, titles: dict[str, Row]) -> bool:
    """`Branch: York` where the first page has `Branch: Leeds`, or any row amid the titles."""

    def shape(one: Row) -> object:
        return looks.filled(one.cells), _FIRST_WORD.findall(" ".join(one.cells))[:1] or one.number

    return shape(row) in map(shape, titles.values()) or on_any_page(above.cells) in titles


def _text(cell: str | None) -> str:
    return looks.bare((cell or "").lstrip("\ufeff"))


def _padded(cells: list[str], width: int) -> list[str]:
    return cells + [""] * (width - len(cells))


def _row(frame: pl.DataFrame, at: int) -> Row:
    cells = frame.row(at, named=True)
    cells.pop(FIELDS, None)
    return Row(cells.pop(ROW), list(map(_text, cells.values())))


def _filled(frame: pl.DataFrame, places: Iterable[int]) -> Iterator[Row]:
    return (row for at in places if any((row := _row(frame, at)).cells))


def _blanked(frame: pl.DataFrame, numbers: set[int]) -> pl.DataFrame:
    """Rows keep their places, so that they stay numbered without gaps."""
    if not numbers:
        return frame
    stays = ~pl.col(ROW).is_in(list(numbers))
    return frame.select(ROW, pl.when(stays).then(pl.exclude(ROW)).name.keep())
