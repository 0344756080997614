"""Shapes files that share their settings, and says what each holds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import groupby

import polars as pl

from fileloop_assets.errors import BadFile
from fileloop_assets.names import FILE_COLUMN, SHEET_COLUMN, VERSION_COLUMN
from fileloop_assets.records import decimal_size
from fileloop_assets.settings.model import Pipeline
from fileloop_assets.shaping import forms, numbers, reasons
from fileloop_assets.shaping.cast import converted
from fileloop_assets.shaping.cells import Cells, Part
from fileloop_assets.shaping.forms import Spelling
from fileloop_assets.shaping.outcomes import ITEM, PREVIEW_COLUMNS, Shaped
from fileloop_assets.shaping.profiles import Profile
from fileloop_assets.shaping.reasons import listed, quoted
from fileloop_assets.shaping.steps import Transform, reading_of, shaped_cells
from fileloop_assets.shaping.survey import Tallies, profiles
from fileloop_assets.shaping.views import Reading

_RESERVED = frozenset({ITEM, FILE_COLUMN, VERSION_COLUMN, SHEET_COLUMN})
_TELLING = forms.POINT | forms.COMMA | forms.OPEN_POINT | forms.OPEN_COMMA | forms.NO_ORDER
_AS_WRITTEN = Profile("text", Spelling("text"), forms.MARKED)


@dataclass(frozen=True)
class File:
    """A file whose tables have been found."""

    item: int
    parts: Sequence[Part]
    sum_columns: tuple[str, ...] = ()


@dataclass
class _Found:
    """What is known of a file so far."""

    rows_in: int = 0
    rows: int = 0
    names: dict[str, None] = field(default_factory=dict)
    names_read: set[str] = field(default_factory=set)
    tallies: Tallies = field(default_factory=dict)
    preview: list[dict[str, str | None]] = field(default_factory=list)
    sums: dict[str, Decimal] = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)
    readings: list[tuple[Reading, int]] = field(default_factory=list)

    def evidence(self) -> int:
        shown = 0
        for reading, at in self.readings:
            shown |= reading.evidence[at]
        return shown


class Batch:
    """One try at some files. Any exception spoils it for all of them."""

    def __init__(
        self,
        files: Sequence[File],
        pipeline: Pipeline,
        transform: Transform | None,
        in_memory: bool,
    ) -> None:
        self._files = files
        self._pipeline = pipeline
        self._transform = transform
        self._in_memory = in_memory
        self._found = {file.item: _Found() for file in files}
        self._told: dict[str, Spelling] = {}
        self._layouts: dict[object, dict[str, Profile]] = {}

    def chunks(self) -> Iterator[pl.DataFrame]:
        """The shaped rows as text, with ITEM."""

        def likeness(pair: tuple[File, Part]) -> object:
            file, part = pair
            if self._transform:
                return id(part)  # the user's function may give each part other columns
            return tuple(part.headers.items()), tuple(part.labels), file.sum_columns

        pairs = ((file, part) for file in self._files for part in file.parts)
        for _, alike in groupby(pairs, likeness):
            files, parts = zip(*alike, strict=True)
            yield from self._stack(files, parts)

    def _stack(self, files: Sequence[File], parts: Sequence[Part]) -> Iterator[pl.DataFrame]:
        pipeline = self._pipeline
        found = [self._found[file.item] for file in files]
        items = pl.Series([file.item for file in files], dtype=pl.UInt32)
        reading = reading_of(parts, pipeline, self._in_memory)
        rows_in: list[int] = []

        def counted() -> Iterator[Cells]:
            rows_in[:] = [0] * len(parts)
            for cells in reading.as_read():
                rows_in[:] = map(int.__add__, rows_in, cells.lengths())
                for one in found:
                    one.names_read.update(cells.columns)
                yield cells

        for name in files[0].sum_columns:
            _add_sums(reading, name, found)
        survey = reading.survey()
        for cells in shaped_cells(counted, reading, pipeline, self._transform):
            if taken := (_RESERVED & cells.columns.keys()) - parts[0].labels.keys():
                raise cells.bad(
                    f"column {quoted(min(taken))} has a name that fileloop keeps for itself. "
                    "Use columns.rename or columns.drop."
                )
            if not cells.columns:
                raise cells.bad("no column is left to load. Check columns.drop.")
            if not pipeline.target.as_written:
                survey.add(cells)
            _record(cells, found, pipeline.preview_rows)
            if len(cells):
                yield pl.DataFrame({ITEM: items.gather(cells.part), **cells.columns})
        self._told |= survey.told
        for at, one in enumerate(found):
            one.rows_in += rows_in[at]
            one.readings.append((reading, at))
            one.spellings = parts[at].headers | one.spellings
            for name, tallies in survey.tallies[at].items():
                one.tallies.setdefault(name, []).extend(tallies)

    def shaped(self, file: File) -> Shaped:
        """What a file holds, once `chunks` has run out."""
        found, name = self._found[file.item], file.parts[0].file
        as_written = self._pipeline.target.as_written
        required = found.readings[0][0].rules.required
        if missing := [
            one for one in required if one not in found.names and one not in found.names_read
        ]:
            raise BadFile(
                f"{name}: lacks {listed(missing)}, which columns.required names. The columns are: "
                f"{listed(list(found.names))}. Use columns.rename if it has another name here."
            )
        if as_written:
            columns = dict.fromkeys(found.names, _AS_WRITTEN)
        else:
            semicolons = file.parts[0].semicolons
            columns = profiles(found.names, found.tallies, self._told, semicolons, found.evidence)
        examples = {
            one: tuple(found.tallies.get(one, ()))
            for one, column in columns.items()
            if column.doubt
            or column.spelling.declared
            or not column.spelling.decimal
            or column.form & forms.INEXACT
        }
        for one, tallies in examples.items():
            if reason := reasons.undeclared(name, one, columns[one], tallies):
                raise BadFile(reason)
        shown = list(columns)[:PREVIEW_COLUMNS]
        rounded = [one for one in examples if _is_rounded(columns[one])]
        note = f"{name}: values in {listed(rounded)} were rounded to fit columns.types."
        return Shaped(
            rows_in=found.rows_in,
            rows=found.rows,
            columns=self._layouts.setdefault(tuple(columns.items()), columns),
            labels=_shared_labels(file.parts),
            decided=_decided({one.spelling for one in columns.values() if one.form & _TELLING}),
            notes=(note,) if rounded else (),
            preview=tuple(tuple(map(row.get, shown)) for row in found.preview),
            sums=found.sums,
            headers={one: found.spellings.get(one, one) for one in columns} if as_written else {},
            examples=examples,
        )


def _is_rounded(column: Profile) -> bool:
    if exact := decimal_size(column.spelling.declared):
        return column.scale > exact[1]
    return column.spelling.declared not in (None, "bigint") and bool(column.form & forms.INEXACT)


def _decided(spellings: set[Spelling]) -> dict[str, str]:
    found = {
        "decimal mark": {
            "point" if one.decimal == "." else "comma" for one in spellings if one.decimal
        },
        "date order": {one.order for one in spellings if one.order},
    }
    return {key: " and ".join(sorted(values)) for key, values in found.items() if values}


def _shared_labels(parts: Sequence[Part]) -> Mapping[str, str]:
    return {
        name: value.lstrip(forms.MARKS)
        for name, value in parts[0].labels.items()
        if value and name != SHEET_COLUMN and all(part.labels[name] == value for part in parts)
    }


def _record(cells: Cells, found: list[_Found], preview_rows: int) -> None:
    """Notes each part's columns, its count of rows and its first rows."""
    start = 0
    wanted: list[int] = []
    takers: list[_Found] = []
    room = {id(one): preview_rows - len(one.preview) for one in found}
    shown: set[str] = set()
    for at, (one, length) in enumerate(zip(found, cells.lengths(), strict=True)):
        names = cells.names_in[at] if cells.names_in else list(cells.columns)
        one.names |= dict.fromkeys(names)
        one.spellings |= cells.spellings
        one.rows += length
        taken = min(length, room[id(one)])
        room[id(one)] -= taken
        wanted += range(start, start + taken)
        takers += [one] * taken
        shown.update(names[:PREVIEW_COLUMNS])
        start += length
    if not wanted:
        return
    frame = pl.DataFrame({name: cells.columns[name] for name in shown})[wanted]
    for one, row in zip(takers, frame.iter_rows(), strict=False):
        texts = [text and text.lstrip(forms.MARKS) for text in row]
        one.preview.append(dict(zip(shown, texts, strict=True)))


def _add_sums(reading: Reading, name: str, found: list[_Found]) -> None:
    purpose = "the control figure"

    def checked() -> Iterator[Cells]:
        for cells in reading.as_read():
            cells.need([name], purpose)
            yield cells

    view = reading.view(checked(), [name])
    reading.need_numbers(view, name, purpose)
    kind = reading.exact_type(view, name)
    for one in found:
        one.sums.setdefault(name, Decimal(0))
    for cells in reading.as_read():
        texts = {name: cells.columns[name]}
        values = converted(texts, {name: kind}, cells.part, dict(enumerate(view.columns)))[name]
        frame = pl.DataFrame({"part": cells.part, "value": values})
        for at, total in frame.group_by("part").agg(pl.col("value").sum()).rows():
            found[at].sums[name] = numbers.WIDE.add(found[at].sums[name], Decimal(str(total)))
