"""Counts the forms of every value, for each part and column, and says what they allow."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import TypeAlias

import polars as pl

from fileloop_assets.names import SHEET_COLUMN
from fileloop_assets.settings.reading import ColumnRules, Read
from fileloop_assets.shaping import forms
from fileloop_assets.shaping.cells import Cells
from fileloop_assets.shaping.classify import tally
from fileloop_assets.shaping.declared import declared_type
from fileloop_assets.shaping.forms import Spelling, Tally
from fileloop_assets.shaping.profiles import Profile, evidence, profile, summary
from fileloop_assets.shaping.stack import CHUNK_CELLS

Tallies: TypeAlias = dict[str, list[Tally]]

_OPEN = forms.OPEN_POINT | forms.OPEN_COMMA | forms.OPEN_ORDER
_DECIMAL_BESIDE = {",": ".", ".": ","}


class Survey:
    """The tallies of some parts, added to chunk by chunk."""

    def __init__(self, parts: int, read: Read, rules: ColumnRules) -> None:
        self.tallies: list[Tallies] = [{} for _ in range(parts)]
        self.told: dict[str, Spelling] = {}
        self._read = read
        self._types = rules.types

    def add(self, cells: Cells, names: Iterable[str] | None = None) -> None:
        alike: dict[Spelling, list[str]] = {}
        for name in cells.columns if names is None else names:
            if name not in self.told:
                declared = "text" if name == SHEET_COLUMN else declared_type(name, self._types)
                if name in cells.made_from:
                    declared = declared or declared_type(cells.made_from[name], self._types)
                self.told[name] = _told(self._read, declared)
            if self.told[name].declared != "text" and len(cells):
                alike.setdefault(self.told[name], []).append(name)
        step = max(1, CHUNK_CELLS // 4 // max(1, len(cells)))
        for told, some in alike.items():
            for start in range(0, len(some), step):
                self._add_alike(cells, some[start : start + step], told)

    def _add_alike(self, cells: Cells, names: list[str], told: Spelling) -> None:
        """Columns go end to end, so that 500 of them cost no more calls than one."""
        parts = len(self.tallies)
        texts = pl.concat([cells.columns[name] for name in names], rechunk=True)
        owners = pl.concat([cells.part] * len(names), rechunk=True)
        values = pl.DataFrame({"text": texts, "slot": owners}).with_row_index("at")
        if len(names) > 1:
            values = values.with_columns(pl.col("slot") + pl.col("at") // len(cells) * parts)
        found = tally(values, told)
        if found.is_empty():
            return
        found = found.sort("at")
        rows = pl.concat([cells.rows_of.get(name, cells.row) for name in names], rechunk=True)
        sheets = [part.sheet for part in cells.parts]
        for slot, form, digits, scale, total, row, text in zip(
            *(found[one].to_list() for one in ("slot", "form", "digits", "scale", "total")),
            rows.gather(found["at"]).to_list(),
            texts.gather(found["at"]).str.head(100).to_list(),
            strict=True,
        ):
            column, part = divmod(slot, parts)
            one = Tally(form, digits, scale, total, row, text, sheets[part])
            _merge(self.tallies[part].setdefault(names[column], []), one)


def _merge(tallies: list[Tally], new: Tally) -> None:
    for at, old in enumerate(tallies):
        if old.form == new.form:
            digits, scale = max(old.digits, new.digits), max(old.scale, new.scale)
            tallies[at] = Tally(old.form, digits, scale, old.total + new.total, *old[4:])
            return
    tallies.append(new)


@cache
def _told(read: Read, declared: str | None) -> Spelling:
    formats = () if forms.is_number(declared) else read.date_format
    if declared in ("date", "timestamp"):
        formats += ("%Y%m%d", "%Y%m%d%H%M%S")
    decimal = read.decimal or _DECIMAL_BESIDE.get(read.thousands or "")
    return Spelling(declared, decimal, read.thousands, read.date_order, formats)


def profiles(
    names: Iterable[str],
    tallies: Mapping[str, Sequence[Tally]],
    told: Mapping[str, Spelling],
    semicolons: bool,
    as_read: Callable[[], int],
) -> dict[str, Profile]:
    """One file's columns. `as_read` gives the evidence of all that the steps left out."""
    found = {name: summary(tallies.get(name, ())) for name in names}
    shown = evidence(found.values())
    columns = {name: profile(one, told[name], shown, semicolons) for name, one in found.items()}
    marks_shown = shown & (forms.POINT | forms.COMMA)
    if any(
        one.doubt & _OPEN or (one.form & forms.OPEN_POINT and not marks_shown)
        for one in columns.values()
    ):
        shown |= as_read()
        return {name: profile(one, told[name], shown, semicolons) for name, one in found.items()}
    return columns
