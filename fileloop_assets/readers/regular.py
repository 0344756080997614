"""Delimited text that is regular enough for polars to parse."""

from collections.abc import Sequence
from itertools import accumulate

import polars as pl

from fileloop_assets.readers.fields import opening_quote, records, well_quoted
from fileloop_assets.readers.source import SURPLUS

_MOST_SPARE_FIELDS = 16_384


def regular(text: str, separator: str, columns: range) -> pl.DataFrame | None:
    """The rows, if each has as many fields as the first and every quote is in its place."""
    if "\r" in text and "\n" not in text and '"' not in text:
        text = text.replace("\r", "\n")
    if not separator.isascii() or ("\r" in text and has(text, r"\r(?:[^\n]|\z)")):
        return None
    quoted = '"' in text and has(text, well_quoted(separator))
    if '"' in text and not quoted and has(text, opening_quote(separator)):
        return None
    width = next((len(row) for row, _ in records(text, separator) if row != [""]), 0)
    frame = _split(text, separator, width, quoted) if covers(width, columns) else None
    return None if frame is None else cut_to(frame, columns)


def covers(width: int, columns: range) -> bool:
    return columns.stop <= width <= columns.stop + _MOST_SPARE_FIELDS


def split_together(texts: Sequence[tuple[str, str]]) -> dict[int, pl.DataFrame]:
    """The rows of some of the texts, each given with its separator, by its position.

    A call to polars costs more than the parsing of a short text, so like texts share one.
    """
    alike: dict[tuple[str, int], list[tuple[int, str, int]]] = {}
    for at, (text, separator) in enumerate(texts):
        if '"' in text or not separator.isascii() or text.endswith("\r"):
            continue
        text = text if text.endswith("\n") else f"{text}\n"
        height, gaps = text.count("\n"), text.count(separator, 0, text.index("\n"))
        # Only where each line is a row can the rows be handed back by counting.
        lone_returns = "\r" in text and text.count("\r") != text.count("\r\n")
        if gaps and text.count(separator) == gaps * height and not lone_returns:
            alike.setdefault((separator, gaps + 1), []).append((at, text, height))
    frames = {}
    for (separator, width), some in alike.items():
        if len(some) == 1 or width > _MOST_SPARE_FIELDS:
            continue
        places, lines, heights = zip(*some, strict=True)
        frame = _split("".join(lines), separator, width, quoted=False)
        if frame is not None and frame.height == sum(heights):
            for at, end, height in zip(places, accumulate(heights), heights, strict=True):
                frames[at] = frame.slice(end - height, height)
    return frames


def _split(text: str, separator: str, width: int, quoted: bool) -> pl.DataFrame | None:
    names = list(map(str, range(width)))
    try:
        # A first row of our own keeps polars from taking "x^" for the start of a zlib stream.
        frame = pl.read_csv(
            f"{separator * (width - 1)}\n{text}".encode(),
            has_header=False,
            separator=separator,
            quote_char='"' if quoted else None,
            infer_schema=False,
            schema=dict.fromkeys(names, pl.String),
        ).slice(1)
    except pl.exceptions.PolarsError:
        return None
    if frame.to_series(-1).has_nulls() and _has_short_rows(frame, text, separator, quoted):
        return None
    return frame


def cut_to(frame: pl.DataFrame, columns: range) -> pl.DataFrame:
    """Those columns, and SURPLUS if there are values to their right."""
    if frame.width == len(columns):
        return frame
    wanted, beyond = frame.columns[columns.start : columns.stop], frame[:, columns.stop :]
    if filled := [one.name for one in beyond if one.null_count() < len(one)]:
        surplus = pl.coalesce(pl.col(filled).str.strip_chars().replace("", None))
        return frame.select(*wanted, surplus.alias(SURPLUS))
    return frame[wanted]


def has(text: str, pattern: str) -> bool:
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
