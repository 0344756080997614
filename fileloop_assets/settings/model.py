"""A pipeline's settings, and the settings of a whole project."""

import re
from pathlib import Path
from typing import Self, TypeVar
from zoneinfo import ZoneInfo

from pydantic import Field, PositiveInt, PrivateAttr, field_validator, model_validator

from fileloop_assets.settings.patterns import matches
from fileloop_assets.settings.places import Source, State, Target
from fileloop_assets.settings.reading import ColumnRules, Limits, Override, Pivot, Read, Unpivot
from fileloop_assets.settings.values import Many, Name, Section

S = TypeVar("S", bound=Section)


class Expect(Section):
    """Who should send, and how often."""

    values: dict[Name, Many[str]] = Field(default_factory=dict)
    per: Many[Name] = ()
    every_hours: float | None = Field(default=None, gt=0)


class Pipeline(Section):
    """One source, one way of shaping its files, one target."""

    source: Source
    read: Read = Field(default_factory=Read)
    columns: ColumnRules = Field(default_factory=ColumnRules)
    overrides: Many[Override] = ()
    filter: str | None = None
    unpivot: Unpivot | None = None
    pivot: Pivot | None = None
    transform: str | None = Field(default=None, pattern=r"^[\w.]+:\w+$")
    limits: Limits = Field(default_factory=Limits)
    target: Target = Field(default_factory=Target)
    schedule: str | None = Field(default=None, pattern=r"^(@\w+|[\w*/,?#-]+( +[\w*/,?#-]+){4})$")
    timezone: str = "UTC"
    expect: Expect = Field(default_factory=Expect)
    keep_days: float = Field(default=90, ge=0)
    batch_files: PositiveInt | None = None
    preview_rows: int = Field(default=5, ge=0)
    webhook: str | None = Field(default=None, pattern=r"^https?://", repr=False)

    _name: str = PrivateAttr("files")
    _folder: Path = PrivateAttr(default_factory=Path.cwd)

    @property
    def name(self) -> str:
        return self._name

    @property
    def folder(self) -> Path:
        """Where relative paths start: the folder of the settings file."""
        return self._folder

    @property
    def table(self) -> str:
        return self.target.table or self.name

    def placed(self, name: str, folder: Path) -> Self:
        """A copy that knows its name and where its relative paths start."""
        copy = self.model_copy()
        copy._name, copy._folder = name, folder
        return copy

    def overrides_for(self, file: str) -> tuple[int, ...]:
        """The positions of the overrides that apply to a file. Equal answers mean equal rules."""
        return tuple(at for at, one in enumerate(self.overrides) if matches(file, one.match))

    def rules_for(self, file: str) -> tuple[Read, ColumnRules]:
        """The read and column settings of one file, with its overrides laid on in order."""
        read, columns = self.read, self.columns
        for at in self.overrides_for(file):
            read = _overlaid(read, self.overrides[at].read)
            columns = _overlaid(columns, self.overrides[at].columns)
        return read, columns

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f'"{name}" is not a time zone; write it as Europe/Berlin') from None
        return name

    @model_validator(mode="after")
    def _labels_exist(self) -> Self:
        rules = [self.columns, *(override.columns for override in self.overrides)]
        labels = {label for one in rules for label in one.labels}
        for key, names in (
            ("source.replace_by", self.source.replace_by),
            ("expect.values", tuple(self.expect.values)),
            ("expect.per", self.expect.per),
        ):
            if unknown := [name for name in names if name not in labels]:
                raise ValueError(
                    f'{key} names "{unknown[0]}", which neither columns.from_path nor '
                    "columns.from_cells gives"
                )
        return self


def _overlaid(base: S, top: S) -> S:
    changes = {key: getattr(top, key) for key in top.model_fields_set}
    for key, value in changes.items():
        if isinstance(value, dict):
            changes[key] = getattr(base, key) | value
    return base.model_copy(update=changes)


class Settings(Section):
    """Everything in fileloop.yaml."""

    pipelines: dict[str, Pipeline] = Field(min_length=1)
    state: State = Field(default_factory=State)
    workers: PositiveInt | None = None

    @field_validator("pipelines")
    @classmethod
    def _plain_names(cls, pipelines: dict[str, Pipeline]) -> dict[str, Pipeline]:
        for name in pipelines:
            if not re.fullmatch(r"[A-Za-z0-9_]+", name):
                raise ValueError(
                    f'"{name}" cannot name a pipeline: Dagster takes letters a to z, digits and '
                    "underscores. The table can have any name, through target.table"
                )
        return pipelines
