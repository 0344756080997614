"""An xlsx sheet's XML to tokens: each cell's place, attributes, value and formula, as written."""

import re
from collections.abc import Generator, Iterator
from itertools import islice

import polars as pl

from fileloop_assets.readers.workbook.addresses import column_number, position, span
from fileloop_assets.readers.workbook.archive import Archive, Event
from fileloop_assets.readers.workbook.base import BATCH, Span
from fileloop_assets.readers.workbook.xlsx_split import Unusual, split_at
from fileloop_assets.readers.workbook.xlsx_text import resolve_entities, rich_text

TOKENS = pl.Schema(
    {
        "row": pl.Int64,
        "column": pl.Int64,
        "attributes": pl.String,
        "value": pl.String,
        "formula": pl.String,
    }
)
"""The value is null if the cell has none, and so is the formula. No cell lacks both."""

_START = r'^ r="(?<letters>[A-Z]{1,3})(?<row>[1-9][0-9]{0,8})"(?<attributes>[^>/]*)'
_PLAIN = _START + r"><(?:v|is><t)>(?<value>[^<]+)</[vt]></"
_ANY = (
    _START + r"(?:/>|>\s*(?:<f(?:\s[^>]*?)?(?<formula>/>|>[^<]*</f>)\s*)?"
    r"(?:<(?:v|is>\s*<t)(?:\s[^>]*?)?(?<value>/>|>[^<]*</[vt]>)\s*(?:</is>\s*)?)?</c>)"
)
_MERGED = re.compile(rb"""<(?:[\w.-]+:)?mergeCell\s[^>]*?\bref\s*=\s*["']([^"']*)""")


def tokens(archive: Archive, part: str, merged: list[Span]) -> Generator[pl.DataFrame]:
    """Batches of TOKENS. The sheet's merged ranges are added to `merged` after the last."""
    done = 0
    try:
        after = bytearray()
        for cells in split_at(archive, part, "sheetData", "row", "c", after):
            batch = _matched(cells)
            done += batch.height
            yield batch
        if b"<!" in after:
            raise Unusual
        merged.extend(span(cells.decode()) for cells in _MERGED.findall(after))
    except Unusual:
        rest = islice(_parsed(archive.events(part), merged), done, None)
        while rows := list(islice(rest, BATCH)):
            yield pl.DataFrame(rows, schema=TOKENS, orient="row")


def _matched(cells: pl.Series) -> pl.DataFrame:
    found = cells.str.extract_groups(_PLAIN).struct.unnest()
    formulas = pl.Series(dtype=pl.String).extend_constant(None, found.height)
    found.insert_column(found.width, formulas.alias("formula"))
    if found.get_column("value").has_nulls():
        plain = found.get_column("value").is_not_null()
        found = pl.concat([found.filter(plain), _second_look(cells.filter(~plain))])
    letters = found.get_column("letters")
    numbers = {name: column_number(name) for name in letters.unique().to_list()}
    return pl.DataFrame(
        [
            found.get_column("row").cast(pl.Int64) - 1,
            letters.replace_strict(numbers, return_dtype=pl.Int64).alias("column"),
            found.get_column("attributes"),
            resolve_entities(found.get_column("value")),
            found.get_column("formula"),
        ]
    )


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
            row, column = int(attributes.get("r", row + 2)) - 1, -1
        elif name == "c":
            row, column = position(attributes["r"]) if "r" in attributes else (row, column + 1)
            value, formula = _content(stream)
            if value is not None or formula is not None:
                kept = "".join(f' {key}="{attributes[key]}"' for key in "st" if key in attributes)
                yield row, column, kept, value, formula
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
