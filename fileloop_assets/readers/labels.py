"""Columns with one value for a whole table: from the file's path, and from its title cells."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from fileloop_assets.errors import BadFile
from fileloop_assets.names import column_name
from fileloop_assets.readers.looks import bare
from fileloop_assets.readers.source import Row, position
from fileloop_assets.settings.reading import Cell
from fileloop_assets.shaping.reasons import quoted


def from_path(file: str, pattern: str | None) -> dict[str, str]:
    if not pattern:
        return {}
    found = re.search(_composed(pattern), _composed(file))
    if not found:
        raise BadFile(
            f"its path does not fit columns.from_path, {pattern}. Rename the file, change the "
            "pattern, or leave the file out with source.exclude."
        )
    return {column_name(name): (text or "").strip() for name, text in found.groupdict().items()}


def from_cell(name: str, cell: Cell, head: Sequence[Row], titles: Sequence[Row]) -> str:
    """`head` has the row of any address, and `titles` are the rows above the header."""
    setting = f"columns.from_cells.{name}"
    texts: Iterator[str]
    if cell.cell:
        number, column = position(cell.cell)
        texts = (
            row.cells[column] for row in head if row.number == number and column < len(row.cells)
        )
        where = f"cell {cell.cell.upper()}"
    else:
        texts = _beside(cell.label or "", titles)
        where = f"the place beside the label {quoted(cell.label)}, above the header,"
    if not (text := _composed(next(texts, "").strip())):
        raise BadFile(f"{where} is blank or missing, and {setting} needs its value.")
    if not cell.pattern:
        return text
    if not (found := re.search(_composed(cell.pattern), bare(text))):
        raise BadFile(f"{where} holds {quoted(text)}, which the pattern of {setting} does not fit.")
    return (found[1 if found.re.groups else 0] or "").strip()


def _beside(label: str, titles: Sequence[Row]) -> Iterator[str]:
    """The text after `label:` in one cell, or in the next cell to the label's right."""
    wanted = _key(label)
    for row in titles:
        for at, text in enumerate(row.cells):
            before, *after = re.split("[:：]", text, maxsplit=1)
            if _key(text) == wanted:
                value = next((one for one in row.cells[at:] if one.strip() and one != text), "")
                yield "" if value.rstrip().endswith((":", "：")) else value
            elif after and _key(before) == wanted:
                yield after[0]


def _key(text: str) -> str:
    return column_name(text).strip(":_#")


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)
