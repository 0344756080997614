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

# One cell may hold several labels: `Branch: Leeds   Period: May`, `单位：北京 期间：5月`.
_NEXT_LABEL = re.compile(
    r"(?<![:：\s])(?:(?:\s{2,}|\s*[\n\t\u3000|;；]\s*)(?=[^\W\d]\w*(?: \w+){0,2} ?[:：])"
    r"|[\s,，](?=[\u4e00-\u9fff]{2,}[:：]))"
)
_LABELLED = re.compile(r"[^\W\d][\w ]*(?:：|: )")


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
            if _key(text) == wanted:
                yield _next_value(row.cells[at:])
            for part in _NEXT_LABEL.split(text):
                before, *after = re.split("[:：]", part, maxsplit=1)
                if after and _key(before) == wanted:
                    yield after[0]


def _next_value(cells: Sequence[str]) -> str:
    """The value after the label in the first cell; none if the next label comes first."""
    at = next((at for at, text in enumerate(cells) if text.strip() and text != cells[0]), 0)
    value = cells[at].strip() if at else ""
    is_label = _LABELLED.match(value) and (not cells[at - 1].strip() or "：" in value)
    return "" if is_label or value.endswith((":", "：")) else value


def _key(text: str) -> str:
    return column_name(text).strip(":_#").replace("_", "")


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)
