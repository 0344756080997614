"""Puts like tables end to end and tidies their cells, so that the steps run once for them all."""

from collections.abc import Iterator, Sequence

import polars as pl

from fileloop_assets.settings.reading import Read
from fileloop_assets.shaping.cells import ROW, Cells, Part
from fileloop_assets.shaping.forms import ERROR_TEXTS, MARKS
from fileloop_assets.shaping.series import is_repetitive, patched, repeated

CHUNK_CELLS = 1_000_000

_LONG_PIECE = 10_000
_UNTIDY = r"^$|^\s|\s$|[\p{M}\u1161-\u11c2]"  # the last two are accents and letters yet to compose


def stacked(parts: Sequence[Part], read: Read, as_written: bool) -> Iterator[Cells]:
    """The parts' rows in chunks of bounded size, at least one, without the blank rows."""
    frames: list[pl.DataFrame] = []
    lengths = [0] * len(parts)
    size = 0
    for at, part in enumerate(parts):
        for frame in part.blocks():
            if size >= CHUNK_CELLS:
                yield _cells(parts, frames, lengths, read, as_written)
                frames, lengths, size = [], [0] * len(parts), 0
            frames.append(frame)
            lengths[at] += frame.height
            size += frame.height * (frame.width - 1)
    yield _cells(parts, frames, lengths, read, as_written)


def _cells(
    parts: Sequence[Part],
    frames: list[pl.DataFrame],
    lengths: list[int],
    read: Read,
    as_written: bool,
) -> Cells:
    # Copying into one piece of memory pays only when the pieces are short.
    frame = pl.concat(frames, rechunk=sum(lengths) < _LONG_PIECE * len(frames))
    headers = parts[0].headers
    texts = [one.alias("") for one in frame.get_columns()[1:]]
    tidy = texts if all(part.is_tidy for part in parts) else _tidied(texts)
    cells = Cells(
        parts,
        dict(zip(headers, texts if as_written else tidy, strict=True)),
        repeated(lengths),
        frame.get_column(ROW).alias(""),
    )
    if all(one.has_nulls() for one in tidy):
        cells = cells.only(
            pl.select(pl.any_horizontal(one.is_not_null() for one in tidy)).to_series()
        )
    nulls = [*read.null_values, *(ERROR_TEXTS if read.error_cells == "blank" else ())]
    if as_written or not nulls:
        return cells
    nulls = [mark + text.strip() for text in nulls for mark in ("", *MARKS)]
    return cells.having(
        {
            name: values.set(values.is_in(nulls).fill_null(False), None)
            for name, values in cells.columns.items()
        }
    )


def _tidied(columns: list[pl.Series]) -> list[pl.Series]:
    """Trimmed, with accents composed, and null where nothing is left."""
    if len(columns) > 1 and len(columns[0]) >= _LONG_PIECE:
        return [_tidied([one])[0] for one in columns]  # so that a tidy column is left alone
    looked_at = [one.unique() if is_repetitive(one) else one for one in columns]
    if not pl.concat(looked_at, rechunk=False).str.contains(_UNTIDY).any():
        return columns
    texts = pl.concat(columns, rechunk=False)
    texts = patched(texts, texts.str.contains(_UNTIDY), texts, _tidy)
    height = len(columns[0])
    return [texts.slice(at * height, height) for at in range(len(columns))]


def _tidy(texts: pl.Series) -> pl.Series:
    texts = texts.str.strip_chars()
    texts = patched(
        texts, texts.str.contains(_UNTIDY), texts, lambda rest: rest.str.normalize("NFC")
    )
    return texts.set(texts == "", None)
