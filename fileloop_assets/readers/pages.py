"""What a printed report repeats on each page: its titles, header, lines and page number."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, pairwise

import polars as pl

from fileloop_assets.errors import BadFile
from fileloop_assets.names import column_name
from fileloop_assets.readers import looks
from fileloop_assets.readers.footer import BODY_ROWS
from fileloop_assets.readers.looks import continues, on_any_page
from fileloop_assets.readers.source import FIELDS, Row, Source
from fileloop_assets.shaping.cells import ROW
from fileloop_assets.shaping.reasons import quoted
from fileloop_assets.shaping.series import positions

_MOST_PADDING = 64
_FIRST_WORD = re.compile(r"[^\W\d]+")


class Pages:
    """Blanks the rows around each repeat of the header that also stand around the header itself.

    A title elsewhere stays, since a row of data may read the same.
    """

    def __init__(
        self, top: Sequence[Row], header: Row, labels: Mapping[str, str], *, refuses: bool
    ) -> None:
        """`top` are the rows before the data, and `labels` the values taken from their cells.

        A row that may be a title or data refuses the file, or without `refuses` stays.
        """
        self._header = [_text(cell) for cell in header.cells]
        self._above = {on_any_page(row.cells): row for row in top if row.number < header.number}
        self._above.pop("", None)
        self._below = [row for row in top if row.number > header.number and any(row.cells)]
        self._margin = len(top) + _MOST_PADDING
        self._labels = labels
        self._refuses = refuses

    def cleared(self, frames: Iterable[pl.DataFrame], source: Source) -> Iterator[pl.DataFrame]:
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
            for at in self._repeats(frame, source.is_tidy):
                gone.update(self._around(frame, at))
        if held is not None:
            yield _blanked(held, gone)

    def _repeats(self, frame: pl.DataFrame, is_tidy: bool) -> list[int]:
        named = [(at, text) for at, text in enumerate(self._header[: frame.width - 1]) if text]
        if len(named) < 2:
            return []  # in a single column, a value may well equal the name
        found = positions(frame.height)
        # From the right, since amounts rule a row out more surely than names such as "store_1".
        for at, text in reversed(named):
            cells = frame.to_series(at + 1)
            cells = cells if len(found) == len(cells) else cells.gather(found)
            if is_tidy and text[0].isalpha():
                worded = (cells >= "A").arg_true()  # far quicker than the pattern
                found, cells = found.gather(worded), cells.gather(worded)
            if not found.is_empty():
                found = found.gather(cells.str.contains(_any_spelling(text)).arg_true())
            if found.is_empty():
                break
        return [at for at in found if self._is_header(frame, at)]

    def _is_header(self, frame: pl.DataFrame, at: int) -> bool:
        """In another spelling, it must also stand out in a column of numbers or dates."""
        own, wanted = (_padded(one, frame.width) for one in (_row(frame, at).cells, self._header))
        if own == wanted:
            return True
        names = _names(wanted)
        if _names(own) != names:
            return False
        sides = range(at - 1, -1, -1), range(at + 1, frame.height)
        beside = [
            looks.kinds(row.cells)
            for side in sides
            for row in islice(_filled(frame, side), BODY_ROWS)
            if looks.filled(row.cells) > 1 and _names(row.cells) != names
        ]
        sorts = looks.kinds(own)
        return any(
            all(row[one] != sorts[one] for row in beside) for one in looks.data_columns(beside)
        )

    def _around(self, frame: pl.DataFrame, header: int) -> Iterator[int]:
        yield frame.item(header, 0)
        following = _filled(frame, range(header + 1, frame.height))
        for first, row in zip(self._below, following, strict=False):
            if on_any_page(row.cells) != on_any_page(first.cells):
                if looks.kinds(row.cells).rstrip() == looks.kinds(first.cells).rstrip():
                    self._doubt(row)
                break
            yield row.number
        left = dict(self._above)
        upwards = chain(_filled(frame, range(header - 1, -1, -1)), [Row(0, [])])
        for row, above in pairwise(upwards):
            like_data = on_any_page(above.cells) not in left and continues(row.cells, above.cells)
            if title := left.pop(on_any_page(row.cells), None):
                self._check_labels(title, row)
                in_doubt = like_data and looks.NUMBER in looks.kinds(row.cells)
            elif looks.signs_off(row.cells, above.cells):
                in_doubt = like_data
            elif key := _stands_for(row, above, left):
                self._check_labels(left.pop(key), row)
                in_doubt = True
            else:
                return
            if in_doubt:
                self._doubt(row)
            else:
                yield row.number

    def _doubt(self, row: Row) -> None:
        if self._refuses:
            raise BadFile(
                f"row {row.number} ({quoted(looks.first(row.cells))}), next to a repeat of the "
                "header, may be data or a heading of that part's own. Save each part as a file of "
                "its own, or set filter to say which rows stay."
            )

    def _check_labels(self, title: Row, row: Row) -> None:
        first, later = looks.without_paging(title.cells), looks.without_paging(row.cells)
        for name, value in self._labels.items():
            if (text := looks.without_paging([value])) and first.count(text) > later.count(text):
                raise BadFile(
                    f"row {row.number} ({quoted(later)}) starts a part that is not for "
                    f"{quoted(text)}, which columns.from_cells.{name} gives every row. Save each "
                    "part as a file or a sheet of its own."
                )


def words_of(header: Row) -> Iterator[str]:
    """Words that each repeat of the header has too, though perhaps in another letter case."""
    return (word for cell in header.cells for word in _words(_text(cell)))


def without_underlines(frame: pl.DataFrame, width: int) -> pl.DataFrame:
    """For a table whose header is underlined: such a line may also close it, or each page."""
    drawn = frame.select(pl.any_horizontal(pl.exclude(ROW, FIELDS).str.contains("---|===")))
    rows = (_row(frame, at) for at in drawn.to_series().arg_true())
    return _blanked(frame, {row.number for row in rows if looks.is_underline(row.cells, width)})


def _names(cells: list[str]) -> list[str]:
    return [column_name(text) for text in cells[: looks.reach(cells)]]


def _words(text: str) -> list[str]:
    return text.replace("_", " ").split()


def _any_spelling(text: str) -> str:
    """A pattern that is true of the name's other spellings, and of little else."""
    return r"(?i)^[\W_]*" + r"[\s_]+".join(map(pl.escape_regex, _words(text)))


def _stands_for(row: Row, above: Row, titles: dict[str, Row]) -> str | None:
    """The title whose place a row takes, as `Branch: York` does that of `Branch: Leeds`."""

    def shape(one: Row) -> object:
        count = looks.filled(one.cells)
        return count == 1 or (count, _FIRST_WORD.findall(" ".join(one.cells))[:1] or one.number)

    if on_any_page(above.cells) in titles:
        return next(reversed(titles))
    return next((key for key in reversed(titles) if shape(titles[key]) == shape(row)), None)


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
