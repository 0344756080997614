"""xlsx and xlsm, transitional or strict.

The cells are read here, with polars, because no reader of whole sheets tells in one pass what a
faithful load needs: each cell's own type and digits, formulas without results, the true extent.
"""

import re
from collections.abc import Generator
from contextlib import closing
from functools import cached_property

import polars as pl

from fileloop_assets.readers.grid import NO_RESULT
from fileloop_assets.readers.workbook.archive import Archive
from fileloop_assets.readers.workbook.base import CELLS, Notes, SheetInfo, Stored, damaged
from fileloop_assets.readers.workbook.number_formats import style_meanings
from fileloop_assets.readers.workbook.totals import sum_rows
from fileloop_assets.readers.workbook.xlsx_cells import tokens
from fileloop_assets.readers.workbook.xlsx_text import shared_strings, unescape

_ATTRIBUTE = re.compile(r"""\s([st])\s*=\s*["']([^"']*)""")
_SHARED = 255
_TYPES = {
    "s": _SHARED,
    "str": Stored.TEXT,
    "inlineStr": Stored.TEXT,
    "b": Stored.BOOLEAN,
    "d": Stored.ISO,
    "e": Stored.FAULT,
}
_YES = ("1", "true")


class Xlsx:
    def __init__(self, archive: Archive, part: str) -> None:
        self._archive = archive
        links = archive.links(part)
        self._related = {link.kind: link.part for link in links.values()}
        self._parts: dict[str, str] = {}
        self._never_calculated = self.from_1904 = False
        sheets = []
        for name, attributes, _ in archive.events(part):
            if not attributes:
                continue
            if name == "workbookPr" and "date1904" in attributes:
                self.from_1904 = attributes["date1904"] in _YES
            elif name == "calcPr":
                self._never_calculated = attributes.get("fullCalcOnLoad") in _YES
            elif name == "sheet":
                # A sheet of macros has an empty id, and so no link.
                link = next(
                    (links[v] for k, v in attributes.items() if k[-3:] == ":id" and v), None
                )
                if link and link.kind == "worksheet":
                    title = attributes["name"]
                    self._parts[title] = link.part
                    sheets.append(SheetInfo(title, attributes.get("state", "visible") == "visible"))
        self.sheets = tuple(sheets)

    def has_data(self, sheet: str) -> bool:
        with closing(self.cells(sheet, Notes())) as batches:
            return any(batch.height for batch in batches)

    def cells(self, sheet: str, notes: Notes) -> Generator[pl.DataFrame]:
        # XlsxWriter and its kin store 0 for each formula and ask Excel to calculate on opening.
        # One other result on the sheet shows that its zeros may be real, so they wait till the end.
        zeros: list[pl.DataFrame] = []
        calculated = not self._never_calculated
        for batch in tokens(self._archive, self._parts[sheet], notes.merged):
            if batch.is_empty():
                continue
            cells = self._resolved(batch)
            formulas = batch.get_column("formula")
            if formulas.null_count() < batch.height:
                notes.sum_rows.update(sum_rows(batch.get_column("row"), formulas))
                is_formula, value = pl.lit(formulas.is_not_null()), pl.col("value")
                is_text = pl.col("stored") == Stored.TEXT.value
                lacking = value.is_null() | ((value == "") & ~is_text)
                zero = is_formula & value.eq_missing("0") & ~is_text
                if not calculated:
                    calculated = cells.filter(is_formula & ~lacking & ~zero).height > 0
                yield _without_result(cells.filter(is_formula & lacking))
                zeros.append(cells.filter(zero))
                cells = cells.filter(~zero & ~lacking)
            blank = cells.get_column("value") == ""
            yield cells.filter(~blank) if blank.any() else cells
        for cells in zeros:
            yield cells if calculated else _without_result(cells)

    def _resolved(self, batch: pl.DataFrame) -> pl.DataFrame:
        attributes, values = batch.get_column("attributes"), batch.get_column("value")
        ways = {text: int(self._stored(text)) for text in attributes.unique().to_list()}
        stored = attributes.replace_strict(ways, return_dtype=pl.UInt8).alias("stored")
        if Stored.TEXT in ways.values():
            values = unescape(values)
        if _SHARED in ways.values():
            shared = ((stored == _SHARED) & (values != "")).arg_true()
            numbers = values.gather(shared).cast(pl.UInt32, strict=False)
            if not (numbers < len(self._strings)).all(ignore_nulls=False):
                raise damaged("a cell points to text that the file does not hold")
            values = values.scatter(shared, self._strings.gather(numbers))
            stored = stored.scatter((stored == _SHARED).arg_true(), Stored.TEXT.value)
        return pl.DataFrame([batch.get_column("row"), batch.get_column("column"), stored, values])

    def _stored(self, attributes: str) -> int:
        found = dict(_ATTRIBUTE.findall(attributes))
        if (declared := _TYPES.get(found.get("t", "n"))) is not None:
            return declared
        style = int(found.get("s") or 0)
        return self._styles[style] if style < len(self._styles) else Stored.NUMBER

    @cached_property
    def _strings(self) -> pl.Series:
        if part := self._related.get("sharedStrings"):
            return shared_strings(self._archive, part)
        return pl.Series(dtype=pl.String)

    @cached_property
    def _styles(self) -> list[Stored]:
        if not (part := self._related.get("styles")):
            return []
        codes, format_ids, section = {}, [], ""
        for name, attributes, _ in self._archive.events(part):
            if name in ("numFmts", "cellXfs"):
                section = "" if attributes is None else name
            elif attributes is None:
                continue
            elif (section, name) == ("numFmts", "numFmt"):
                codes[int(attributes["numFmtId"])] = attributes.get("formatCode", "")
            elif (section, name) == ("cellXfs", "xf"):
                format_ids.append(int(attributes.get("numFmtId", 0)))
        return style_meanings(format_ids, codes)


def _without_result(cells: pl.DataFrame) -> pl.DataFrame:
    stored = pl.lit(Stored.FAULT.value, CELLS["stored"])
    return cells.with_columns(stored=stored, value=pl.lit(NO_RESULT))
