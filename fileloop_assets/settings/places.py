"""The settings that say where files come from, where rows go and where state is kept."""

import string
from typing import Any, Literal, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from fileloop_assets.names import column_name
from fileloop_assets.settings.values import Encoding, Many, Name, Regex, Section, Separator

_ENDINGS = ("csv", "tsv", "tab", "psv", "txt", "xlsx", "xlsm", "xls", "xlsb", "ods")
_PACKED_ENDINGS = ("csv.gz", "tsv.gz", "txt.gz")
_MERGED_ENDINGS = (".csv", ".parquet", ".xlsx")
FIGURES = ("rows", "bytes", "sha256", "md5")


def figure_name(text: str) -> str | None:
    """The control figure that a key stands for, if any: one of FIGURES, or `sum.<column>`."""
    kind, dot, column = text.strip().partition(".")
    if dot and kind.lower() == "sum":
        return f"sum.{column_name(column)}"
    return kind.lower() if not dot and kind.lower() in FIGURES else None


class Source(Section):
    """A folder that receives files, and the rules of their delivery."""

    url: str = Field(min_length=1, repr=False)
    include: Many[str] = tuple(f"*.{ending}" for ending in _ENDINGS + _PACKED_ENDINGS)
    exclude: Many[str] = ()
    recursive: bool = False
    settle_seconds: float = Field(default=5, ge=0)
    poll_seconds: PositiveInt = 5
    control_file: str | None = None
    control_patterns: dict[str, Regex] = Field(default_factory=dict)
    control_wait_hours: float = Field(default=24, gt=0)
    select: Literal["all", "latest"] = "all"
    latest_by: Literal["modified", "name"] = "modified"
    on_change: Literal["replace", "append"] = "replace"
    on_shrink: Literal["warn", "refuse", "allow"] = "warn"
    replace_by: Many[Name] = ()
    on_missing: Literal["keep", "retract"] = "keep"
    after_load: Literal["keep", "archive", "delete"] = "keep"
    archive_dir: str = Field(default="archive", min_length=1)
    quarantine_dir: str | None = None
    timeout_seconds: float = Field(default=30, gt=0)
    connections: PositiveInt = 4
    options: dict[str, Any] = Field(default_factory=dict, repr=False)

    @field_validator("control_file")
    @classmethod
    def _known_placeholders(cls, template: str | None) -> str | None:
        fields = {field for _, field, _, _ in string.Formatter().parse(template or "")}
        if fields - {None, "stem", "name"} or "/" in (template or ""):
            raise ValueError("must be a name in the file's folder; it may use {stem} and {name}")
        return template

    @field_validator("control_patterns")
    @classmethod
    def _known_figures(cls, patterns: dict[str, str]) -> dict[str, str]:
        named = {figure_name(key) or "": pattern for key, pattern in patterns.items()}
        if "" in named:
            raise ValueError(f"takes the keys {', '.join(FIGURES)} and sum.<column>")
        return named

    @model_validator(mode="after")
    def _rules_agree(self) -> Self:
        if self.after_load != "keep" and "on_change" not in self.model_fields_set:
            raise ValueError(
                f"after_load: {self.after_load} needs on_change, since a name that comes back may "
                "be a correction (on_change: replace) or a new delivery (on_change: append)"
            )
        if self.after_load != "keep" and self.on_missing == "retract":
            raise ValueError(
                f"on_missing: retract would undo every load once after_load: {self.after_load} "
                "takes the file away; choose one"
            )
        if self.on_change == "append" and self.on_missing == "retract":
            raise ValueError(
                "on_change: append keeps deliveries that the folder no longer has, so it cannot "
                "be mirrored with on_missing: retract; choose one"
            )
        if self.replace_by and self.select == "latest":
            raise ValueError("set replace_by or select: latest, not both")
        return self


class Target(Section):
    """The table, or the merged file, that receives the rows."""

    url: str = Field(default="duckdb:///warehouse.duckdb", min_length=1, repr=False)
    table: str | None = Field(default=None, min_length=1)
    key: Many[Name] = ()
    existing_rows: Literal["refuse", "keep", "replace"] = "refuse"
    wait_seconds: float = Field(default=30, ge=0)
    separator: Separator = ","
    encoding: Encoding = "utf-8"
    as_written: bool = False
    escape_formulas: bool = True

    @property
    def is_merged_file(self) -> bool:
        return "://" not in self.url

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        if self.is_merged_file and not self.url.lower().endswith(_MERGED_ENDINGS):
            raise ValueError(
                "url must be a database URL, such as duckdb:///warehouse.duckdb, "
                "or a file ending in .csv, .parquet or .xlsx"
            )
        for_files = {"separator", "encoding", "as_written", "escape_formulas"}
        if not self.is_merged_file and (stray := sorted(for_files & self.model_fields_set)):
            raise ValueError(f"{stray[0]} applies only when url is a merged file")
        return self


class State(Section):
    """Where the ledger and the kept files live."""

    dir: str = Field(default=".fileloop", min_length=1)
    ledger: str | None = Field(default=None, repr=False)
    kept: str | None = Field(default=None, repr=False)
    options: dict[str, Any] = Field(default_factory=dict, repr=False)
