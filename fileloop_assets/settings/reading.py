"""The settings that turn one file's bytes into rows."""

import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from fileloop_assets.names import column_name
from fileloop_assets.settings.values import (
    Encoding,
    Many,
    Name,
    Regex,
    Section,
    Separator,
    TypeName,
)

Aggregate = Literal["none", "sum", "mean", "min", "max", "count", "first", "last"]


class Read(Section):
    """How a file's cells are found and understood."""

    sheet: Many[str] = ()
    range: str | None = Field(default=None, pattern=r"(?i)^[A-Z]{1,3}\d*:[A-Z]{1,3}\d*$")
    header_row: Many[PositiveInt] = ()
    data_row: PositiveInt | None = None
    column_names: Many[Name] = ()
    footer_rows: int | None = Field(default=None, ge=0)
    footer_from: Regex | None = None
    trailer: Regex | None = None
    error_cells: Literal["refuse", "blank"] = "refuse"
    encoding: Encoding = "utf-8"
    separator: Separator | None = None
    decimal: Literal[".", ","] | None = None
    thousands: str | None = Field(default=None, max_length=1)
    date_order: Literal["mdy", "dmy", "ymd"] | None = None
    date_format: Many[str] = ()
    null_values: Many[str] = ()

    @model_validator(mode="after")
    def _agrees(self) -> Self:
        if self.decimal and self.decimal == self.thousands:
            raise ValueError("decimal and thousands cannot be the same mark")
        if self.footer_rows and self.footer_from:
            raise ValueError("set footer_rows or footer_from, not both")
        if self.range and _is_backwards(self.range):
            raise ValueError("range must go from its top left to its bottom right, as A4:F does")
        if self.data_row and self.data_row <= max(self.header_row, default=0):
            raise ValueError("data_row must lie below header_row")
        return self


def _is_backwards(block: str) -> bool:
    (left, top), (right, bottom) = re.findall(r"([A-Z]+)(\d*)", block.upper())
    upside_down = bool(bottom) and int(bottom) < max(1, int(top or 1))
    return upside_down or (len(right), right) < (len(left), left)


class Cell(Section):
    """A cell above the header: by its address, or as the value beside a label."""

    cell: str | None = Field(default=None, pattern=r"(?i)^[A-Z]{1,3}[1-9]\d*$")
    label: str | None = None
    pattern: Regex | None = None

    @model_validator(mode="after")
    def _has_one_place(self) -> Self:
        if (self.cell is None) == (self.label is None):
            raise ValueError("needs either cell (such as B1) or label")
        return self


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    return {"cell" if re.fullmatch(r"[A-Za-z]{1,3}[1-9]\d*", value) else "label": value}


class ColumnRules(Section):
    """Which columns a file gives, under what names and types."""

    rename: dict[Name, Name] = Field(default_factory=dict)
    types: dict[Name, TypeName] = Field(default_factory=dict)
    required: Many[Name] = ()
    on_new: Literal["add", "refuse"] = "add"
    from_cells: dict[
        Name, Annotated[Cell, BeforeValidator(_cell, json_schema_input_type=Cell | str)]
    ] = Field(default_factory=dict)
    from_path: Regex | None = None
    drop: Many[Name] = ()
    derive: dict[Name, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _path_names_a_column(self) -> Self:
        if self.from_path and not re.compile(self.from_path).groupindex:
            raise ValueError(r"from_path needs a named group, such as (?P<month>\d{4}-\d{2})")
        return self

    @property
    def labels(self) -> tuple[str, ...]:
        """The columns that have one value for a whole file: from its path and its title cells."""
        groups = re.compile(self.from_path).groupindex if self.from_path else {}
        return (*map(column_name, groups), *self.from_cells)


class Override(Section):
    """Read and column settings for some files only."""

    match: Many[str]
    read: Read = Field(default_factory=Read)
    columns: ColumnRules = Field(default_factory=ColumnRules)


class Pivot(Section):
    """Row to column, within one file or sheet."""

    index: Many[Name] | None = None
    names_from: Many[Name] = Field(min_length=1)
    values_from: Many[Name] = Field(min_length=1)
    aggregate: Aggregate = "none"

    @model_validator(mode="after")
    def _roles_differ(self) -> Self:
        used = [*(self.index or ()), *self.names_from, *self.values_from]
        if twice := [name for name in used if used.count(name) > 1]:
            raise ValueError(f'"{twice[0]}" stands twice among index, names_from and values_from')
        return self


class Unpivot(Section):
    """Column to row."""

    index: Many[Name] = ()
    columns: Many[Name] = ()
    names_to: Name = "name"
    values_to: Name = "value"

    @model_validator(mode="after")
    def _says_which(self) -> Self:
        if not self.index and not self.columns:
            raise ValueError("needs index (the columns that stay) or columns (those that turn)")
        if self.names_to == self.values_to:
            raise ValueError("names_to and values_to must differ")
        return self


class Limits(Section):
    """Bounds past which a file is refused before it can exhaust the machine."""

    file_mb: float = Field(default=20_000, gt=0)
    unpacked_mb: float = Field(default=4_000, gt=0)
    sheet_cells: PositiveInt = 100_000_000
    columns: PositiveInt = 16_384
    pivot_columns: PositiveInt = 1_500
    pivot_cells: PositiveInt = 50_000_000
