"""An xlsx sheet's XML to tokens: each cell's place, attributes, value and formula, as written."""

import re
from collections.abc import Generator, Iterator
from itertools import islice

import polars as pl

from fileloop_assets.readers.workbook.addresses import position, span
from fileloop_assets.readers.workbook.archive import Archive, Event
from fileloop_assets.readers.workbook.base import Span
from fileloop_assets.readers.workbook.xlsx_split import Listing, Unusual, split
from fileloop_assets.readers.workbook.xlsx_text import encoded, rich_text

_TOKEN = pl.Schema(
    {
        "row": pl.Int64,
        "column": pl.Int64,
        "attributes": pl.String,
        "value": pl.String,
        "formula": pl.String,
    }
)
_CELLS = Listing("sheetData", "row", "c")
_CELLS_IN_PIECE = 2_000
_START = r'^ r="(?<letters>[A-Z]{1,3})(?<row>[1-9][0-9]{0,8})"(?<attributes>[^>/]*)'
_PLAIN = _START + r"><(?:v|is><t)>(?<value>[^<]+)</[vt]></"
_ANY = (
    _START + r"(?:/>|>\s*(?:<f(?:\s[^>]*?)?(?<formula>/>|>[^<]*</f>)\s*)?"
    r"(?:<(?:v|is>\s*<t)(?:\s[^>]*?)?(?<value>/>|>[^<]*</[vt]>)\s*(?:</is>\s*)?)?</c>)"
)
_MERGED = re.compile(rb"""<(?:[\w.-]+:)?mergeCell\s[^>]*?\bref\s*=\s*["']([^"']*)""")


def tokens(archive: Archive, part: str, merged: list[Span], size: int) -> Generator[pl.DataFrame]:
    """Batches of the cells that have a value or a formula. The one that they lack is null.

    A batch of plain values has no `formula` column. Merged ranges are added after the last batch.
    """
    done = 0
    try:
        after = bytearray()
        for cells in split(archive.pieces(part), _CELLS, after, size):
            for batch in _matched(cells):
                done += batch.height
                yield batch
        if b"<!" in after:
            raise Unusual
        merged.extend(span(cells.decode()) for cells in _MERGED.findall(after))
    except Unusual:
        rest = islice(_parsed(archive.events(part), merged), done, None)
        while rows := list(islice(rest, size * _CELLS_IN_PIECE)):
            yield pl.DataFrame(rows, schema=_TOKEN, orient="row")


def _matched(cells: pl.Series) -> list[pl.DataFrame]:
    found = cells.str.extract_groups(_PLAIN).struct.unnest()
    values = found.get_column("value")
    if not values.has_nulls():
        return [_placed(found)]
    rest = _second_look(cells.filter(values.is_null()))
    return [_placed(found.filter(values.is_not_null())), _placed(rest)]


def _placed(found: pl.DataFrame) -> pl.DataFrame:
    """Letters are digits 10 to 35 in base 36, which polars reads faster than it looks them up."""
    letters, rows, *others = found.get_columns()
    digits = letters.str.to_integer(base=36)
    columns = digits - 10
    if (digits >= 36).any():
        first, second = ((digits // 36**place % 36 - 9).clip(0) for place in (2, 1))
        columns = (first * 26 + second) * 26 + digits % 36 - 10
    return pl.DataFrame([rows.cast(pl.Int64) - 1, columns.alias("column"), *others])


def _second_look(cells: pl.Series) -> pl.DataFrame:
    """Cells with a formula, with only a style, or with spaces to keep."""
    cells = cells.filter(~cells.str.contains(r"^\s[^>]*/>"))
    found = cells.str.extract_groups(_ANY).struct.unnest()
    if found.get_column("row").has_nulls():
        raise Unusual
    content = pl.col("value", "formula")
    return found.filter(pl.any_horizontal(content.is_not_null())).select(
        "letters", "row", "attributes", content.str.extract(">([^<]*)")
    )


def _parsed(
    stream: Iterator[Event], merged: list[Span]
) -> Iterator[tuple[int, int, str, str | None, str | None]]:
    """A row or a cell without an address follows the one before."""
    row = column = -1
    for name, attributes, _ in stream:
        if attributes is None:
            continue
        if name == "row":
            row = position(f"A{attributes['r']}")[0] if "r" in attributes else row + 1
            column = -1
        elif name == "c":
            row, column = position(attributes["r"]) if "r" in attributes else (row, column + 1)
            value, formula = _content(stream)
            if value is not None or formula is not None:
                kept = "".join(f' {key}="{attributes[key]}"' for key in "st" if key in attributes)
                yield row, column, kept, value and encoded(value), formula
        elif name == "mergeCell":
            merged.append(span(attributes["ref"]))


def _content(stream: Iterator[Event]) -> tuple[str | None, str | None]:
    value = formula = inline = None
    for name, attributes, before in stream:
        if name == "c":
            break
        if name == "is":
            inline = rich_text(stream, "is")
        elif name == "v" and attributes is None:
            value = before
        elif name == "f" and attributes is None:
            formula = before
    return value if inline is None else inline, formula
