"""xlsx and xlsm, transitional or strict.

The cells are read here, with polars. One pass of fastexcel tells neither each cell's own type and
digits, nor formulas without results, nor the true extent; finding those takes longer than this.
"""

import re
from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import cached_property

import polars as pl

from fileloop_assets.readers.grid import NO_RESULT
from fileloop_assets.readers.workbook.archive import Archive
from fileloop_assets.readers.workbook.base import Cells, Notes, SheetInfo, Stored, damaged
from fileloop_assets.readers.workbook.number_formats import Styles
from fileloop_assets.readers.workbook.totals import sum_rows
from fileloop_assets.readers.workbook.xlsx_cells import tokens
from fileloop_assets.readers.workbook.xlsx_split import AT_ONCE
from fileloop_assets.readers.workbook.xlsx_text import decoded, shared_strings

_ATTRIBUTE = re.compile(r"""\s([st])\s*=\s*["']([^"']*)""")
_TYPES = {
    "s": None,
    "str": Stored.TEXT,
    "inlineStr": Stored.TEXT,
    "b": Stored.BOOLEAN,
    "d": Stored.ISO,
    "e": Stored.FAULT,
}
_NUMERIC = (Stored.NUMBER, Stored.DATE, Stored.TIME, Stored.DURATION)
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
        with closing(self.cells(sheet, Notes(), size=1)) as found:
            return any(cells.frame.height for cells in found)

    def cells(self, sheet: str, notes: Notes, size: int = AT_ONCE) -> Generator[Cells]:
        # XlsxWriter and its kin store 0 for each formula and ask Excel to calculate on opening.
        # One other result on the sheet shows that its zeros may be real, so they wait till the end.
        zeros: list[Cells] = []
        calculated = not self._never_calculated
        for batch in tokens(self._archive, self._parts[sheet], notes.merged, size):
            if "formula" in batch.columns:
                notes.sum_rows.update(sum_rows(batch["row"], batch["formula"]))
            for stored, frame in self._by_storage(batch):
                if "formula" in frame.columns:
                    formula, value = frame["formula"].is_not_null(), frame["value"]
                    textual = stored in (None, Stored.TEXT)
                    lacking = formula & (value.is_null() | ((value == "") & (not textual)))
                    zero = formula & value.eq_missing("0") & (stored in _NUMERIC)
                    calculated = calculated or (formula & ~lacking & ~zero).any()
                    yield _without_result(frame.filter(lacking))
                    zeros.append(self._resolved(stored, frame.filter(zero)))
                    frame = frame.filter(~lacking & ~zero & (value != ""))
                yield self._resolved(stored, frame)
        for cells in zeros:
            yield cells if calculated else _without_result(cells.frame)

    def _by_storage(self, batch: pl.DataFrame) -> Iterator[tuple[Stored | None, pl.DataFrame]]:
        """A sheet's cells have few distinct attributes, so each spelling is understood once."""
        groups = defaultdict(list)
        for frame in batch.partition_by("attributes") if batch.height else ():
            groups[self._stored(frame.get_column("attributes")[0])].append(frame)
        for stored, frames in groups.items():
            yield stored, pl.concat(frames, rechunk=True)

    def _stored(self, attributes: str) -> Stored | None:
        """None for the number of a shared string."""
        found = dict(_ATTRIBUTE.findall(attributes))
        if found.get("t") in _TYPES:
            return _TYPES[found["t"]]
        return self._styles[int(found.get("s") or 0)]

    def _resolved(self, stored: Stored | None, frame: pl.DataFrame) -> Cells:
        values = frame.get_column("value")
        if stored is None:
            numbers = values.cast(pl.UInt32, strict=False)
            if not (numbers < len(self._strings)).all(ignore_nulls=False):
                raise damaged("a cell points to text that the file does not hold")
            values = self._strings.gather(numbers)
        elif stored == Stored.TEXT:
            values = decoded(values)
        else:
            return Cells(stored, frame)
        frame.replace_column(frame.get_column_index("value"), values.alias("value"))
        blank = values == ""
        return Cells(Stored.TEXT, frame.filter(~blank) if blank.any() else frame)

    @cached_property
    def _strings(self) -> pl.Series:
        if part := self._related.get("sharedStrings"):
            return shared_strings(self._archive, part)
        return pl.Series(dtype=pl.String)

    @cached_property
    def _styles(self) -> Styles:
        if not (part := self._related.get("styles")):
            return Styles([], {})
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
        return Styles(format_ids, codes)


def _without_result(frame: pl.DataFrame) -> Cells:
    return Cells(Stored.FAULT, frame.with_columns(value=pl.lit(NO_RESULT)))
