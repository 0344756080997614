"""OpenDocument spreadsheets, whose sheets all lie in one XML part."""

import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field

import polars as pl

from fileloop_assets.readers.grid import NO_RESULT
from fileloop_assets.readers.workbook.archive import Archive, Event
from fileloop_assets.readers.workbook.base import (
    Cell,
    Cells,
    Notes,
    SheetInfo,
    Span,
    Stored,
    damaged,
    in_batches,
    locked,
)
from fileloop_assets.readers.workbook.extent import Extent
from fileloop_assets.readers.workbook.totals import sum_rows
from fileloop_assets.settings.reading import Limits

_VALUES = {
    **dict.fromkeys(["float", "percentage", "currency"], (Stored.NUMBER, "value")),
    "date": (Stored.ISO, "date-value"),
    "time": (Stored.ISO, "time-value"),
    "boolean": (Stored.BOOLEAN, "boolean-value"),
}
_ERROR = re.compile(r"#[A-Z/0]+[!?]|#N/A|Err:\d+")
_CELLS = ("table-cell", "covered-table-cell")
_LONGEST_TEXT = 32_767
_SPACES = {"s": " ", "tab": "\t", "line-break": "\n"}


@dataclass
class _Sheet:
    """A cell that repeats is kept once, with its height and width, until the sheet is asked for."""

    single: list[Cells] = field(default_factory=list)
    repeated: list[tuple[Cell, int, int]] = field(default_factory=list)
    merged: list[Span] = field(default_factory=list)
    sums: list[tuple[int, str]] = field(default_factory=list)


class Ods:
    """Reaching one sheet means parsing those before it, so all are read once, on opening."""

    def __init__(self, archive: Archive, limits: Limits) -> None:
        manifest = "META-INF/manifest.xml"
        if manifest in archive and any(
            e.name == "encryption-data" for e in archive.events(manifest)
        ):
            raise locked()
        self._limits = limits
        self._sheets: dict[str, _Sheet] = {}
        self.from_1904 = False
        sheets, hidden_styles, style, within = [], set(), "", False
        stream = archive.events("content.xml")
        for name, attributes, _ in stream:
            if attributes is None:
                continue
            found = _unprefixed(attributes)
            if name == "style":
                style = found.get("name", "")
            elif name == "table-properties" and found.get("display") == "false":
                hidden_styles.add(style)
            elif name == "null-date":
                self.from_1904 = found.get("date-value", "").startswith("1904")
            elif name in ("spreadsheet", "dde-links"):
                within = name == "spreadsheet"
            elif name == "table" and within:
                sheet = self._sheets[found["name"]] = _Sheet()
                sheet.single.extend(in_batches(_table(stream, sheet)))
                sheets.append(
                    SheetInfo(found["name"], found.get("style-name") not in hidden_styles)
                )
        self.sheets = tuple(sheets)

    def has_data(self, sheet: str) -> bool:
        return bool(self._sheets[sheet].single or self._sheets[sheet].repeated)

    def cells(self, sheet: str, notes: Notes) -> Generator[Cells]:
        found = self._sheets[sheet]
        notes.merged = found.merged
        if found.sums:
            notes.sum_rows.update(sum_rows(*map(pl.Series, zip(*found.sums, strict=True))))
        # A repeated cell counts once, so that a few bytes cannot claim the whole limit.
        extent = Extent(sheet, self._limits)
        for cells in found.single:
            extent.add(cells.frame)
        for (_, row, column, _), height, width in found.repeated:
            extent.reach(row + height - 1, column + width - 1, 1)
        extent.finish()
        yield from found.single
        yield from in_batches(
            (stored, row, column, value)
            for (stored, top, left, value), height, width in found.repeated
            for row in range(top, top + height)
            for column in range(left, left + width)
        )


def _table(stream: Iterator[Event], sheet: _Sheet) -> Iterator[Cell]:
    """Yields the single cells, and notes everything else in `sheet`."""
    row, column, height = 0, 0, 0
    for name, attributes, _ in stream:
        if attributes is None:
            if name == "table":
                return
        elif name == "shapes":
            _skip(stream)
        elif name == "table-row":
            row, column = row + height, 0
            height = _count(_unprefixed(attributes), "number-rows-repeated")
        elif name in _CELLS:
            found = _unprefixed(attributes)
            width = _count(found, "number-columns-repeated")
            if content := _content(found, _paragraphs(stream)):
                cell = content[0], row, column, content[1]
                if height == width == 1:
                    yield cell
                else:
                    sheet.repeated.append((cell, height, width))
            down, across = (_count(found, f"number-{way}-spanned") for way in ("rows", "columns"))
            if down > 1 or across > 1:
                sheet.merged.append((row, column, row + down - 1, column + across - 1))
            if "SU" in (formula := found.get("formula", "").upper()):
                sheet.sums.append((row, _as_in_excel(formula)))
            column += width


def _content(found: dict[str, str], text: str | None) -> tuple[Stored, str] | None:
    kind = found.get("value-type")
    if "formula" in found:
        if kind == "error" or (_ERROR.fullmatch(text or "") and not found.get("string-value")):
            return Stored.FAULT, text or "#ERROR!"
        if text is None and not any(key.endswith("value") for key in found) and kind != "string":
            return Stored.FAULT, NO_RESULT
    if (found.get("value"), text) in (("1", "TRUE"), ("0", "FALSE")):
        return Stored.BOOLEAN, found["value"]  # as LibreOffice saves one that came from an xlsx
    if kind in _VALUES and _VALUES[kind][1] in found:
        return _VALUES[kind][0], found[_VALUES[kind][1]]
    text = found.get("string-value") or text
    return (Stored.TEXT, text) if text else None


def _paragraphs(stream: Iterator[Event]) -> str | None:
    """The text of the cell that has just started, without its comments and drawings."""
    runs: list[str] = []
    depth = spaces = 0
    for name, attributes, before in stream:
        if depth:
            runs.append(before)
        if attributes is None:
            depth -= 1
            if depth < 0:
                break
        elif not depth and name not in ("p", "h"):
            _skip(stream)
        else:
            if not depth and runs:
                runs.append("\n")
            elif name in _SPACES:
                count = _count(_unprefixed(attributes), "c")
                if (spaces := spaces + count) > _LONGEST_TEXT:
                    raise damaged("a cell holds more spaces than any spreadsheet allows")
                runs.append(_SPACES[name] * count)
            depth += 1
    return "".join(runs) if runs else None


def _skip(stream: Iterator[Event]) -> None:
    depth = 1
    while depth:
        depth += -1 if next(stream).attributes is None else 1


def _as_in_excel(formula: str) -> str:
    """`[.B2:.B9]` is `B2:B9`, and `[Other.B2]` is `Other!B2`."""
    references = re.sub(r"(?<=[\[:])\.", "", formula)
    return references.replace(".", "!").replace("[", "").replace("]", "")


def _unprefixed(attributes: dict[str, str]) -> dict[str, str]:
    """LibreOffice's own `calcext:value-type`, which knows errors, comes last and so wins."""
    return {key.rpartition(":")[2]: value for key, value in attributes.items()}


def _count(found: dict[str, str], key: str) -> int:
    return max(int(found.get(key, 1)), 1)
