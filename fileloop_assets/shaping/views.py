"""Typed values for the steps that compute: filter, derive, aggregates, sums and transform."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from fileloop_assets.errors import BadFile
from fileloop_assets.records import BLANK, ColumnType
from fileloop_assets.settings.reading import ColumnRules, Read
from fileloop_assets.shaping import forms, numbers, reasons
from fileloop_assets.shaping.cells import Cells, Part
from fileloop_assets.shaping.profiles import Profile, evidence, summary
from fileloop_assets.shaping.series import blanks
from fileloop_assets.shaping.survey import Survey, profiles

_MOST_DIGITS = 38
_ROOM_TO_ADD = 10


@dataclass(frozen=True)
class View:
    """What some columns hold in each part."""

    survey: Survey
    columns: list[dict[str, Profile]]


@dataclass
class Reading:
    """Like parts, with the settings that they share."""

    parts: Sequence[Part]
    read: Read
    rules: ColumnRules
    as_read: Callable[[], Iterator[Cells]]

    @cached_property
    def evidence(self) -> list[int]:
        """A second look at each part as read, for what the columns in hand leave open."""
        survey = self.survey()
        for cells in self.as_read():
            survey.add(cells)
        return [evidence(map(summary, tallies.values())) for tallies in survey.tallies]

    def survey(self) -> Survey:
        return Survey(len(self.parts), self.read, self.rules)

    def view(self, chunks: Iterable[Cells], names: Sequence[str]) -> View:
        """Looks at every value of those columns, and refuses any that cannot be read for sure."""
        survey = self.survey()
        for cells in chunks:
            survey.add(cells, names)
        return View(survey, [self._sure(survey, at, names) for at in range(len(self.parts))])

    def _sure(self, survey: Survey, at: int, names: Sequence[str]) -> dict[str, Profile]:
        part, tallies = self.parts[at], survey.tallies[at]
        columns = profiles(names, tallies, survey.told, part.semicolons, lambda: self.evidence[at])
        for name, column in columns.items():
            if column.doubt:
                raise BadFile(reasons.doubt(part.file, name, column, tallies[name]))
            if reason := reasons.undeclared(part.file, name, column, tallies.get(name, ())):
                raise BadFile(reason)
        return columns

    def need_numbers(self, view: View, name: str, purpose: str) -> None:
        for part, columns, tallies in zip(
            self.parts, view.columns, view.survey.tallies, strict=True
        ):
            column = columns[name]
            if column.kind != BLANK and not column.spelling.decimal:
                raise BadFile(
                    f"{reasons.misfit(part.file, name, column, tallies.get(name, ()), 'double')}, "
                    f"but {purpose} needs numbers. List it in read.null_values if it means no "
                    "value. For amounts such as $5 or (5), declare the column a number in "
                    "columns.types."
                )

    def exact_type(self, view: View, name: str) -> ColumnType:
        """A type in which the column's numbers add up exactly; a double if there is none."""
        columns = [one[name] for one in view.columns]
        scale = max(column.scale for column in columns)
        if max(column.digits for column in columns) + scale + _ROOM_TO_ADD <= _MOST_DIGITS:
            return f"decimal({_MOST_DIGITS},{scale})"
        if self.parts[0].file != self.parts[-1].file:
            raise BadFile("One file's long numbers must not make the sums of others inexact.")
        return "double"


def own_type(column: Profile) -> ColumnType:
    return column.spelling.declared or column.kind


def to_text(values: pl.Series) -> pl.Series:
    """Computed values as text that reads back as the same values."""
    values, dtype = values.alias(""), values.dtype
    if values.null_count() == len(values):
        return blanks(len(values))
    if dtype.is_float():
        values = values.fill_nan(None)
    if dtype.is_numeric():
        return numbers.to_text(values)
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return values.dt.convert_time_zone("UTC").dt.to_string("%F %T%.fZ")
    if dtype == pl.Datetime or dtype == pl.Time:
        return values.dt.to_string("%T%.f" if dtype == pl.Time else "%F %T%.f")
    if dtype == pl.Duration:
        return values.dt.to_string("iso")
    if dtype.is_nested() or dtype == pl.Object:
        raise TypeError(f"a column cannot hold {dtype}")
    return values.cast(pl.String).str.strip_chars_start(forms.MARKS)
