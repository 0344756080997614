"""What is measured."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from benchmarks.datasets import Dataset

DLT = ("fileloop", "dlt-polars", "dlt-pandas")
EVERY_TOOL = (*DLT, "dlt-polars-plain", "polars-script", "dagster-per-file")
WAYS = ("fileloop", "sensor", "backfill", "idle-tick")
SFTP = ("fileloop", "sftp")


@dataclass(frozen=True)
class Scenario:
    data: Dataset
    kind: Literal["first load", "nothing changed", "one new file", "fetch", "ways"] = "first load"
    tools: tuple[str, ...] = ("fileloop",)
    targets: tuple[str, ...] = ("duckdb",)
    read: Mapping[str, object] = field(default_factory=dict)
    key: tuple[str, ...] = ()
    """Every file has the same keys, so under a `target.key` the last file's rows are the answer."""
    baseline: str | None = None
    """Another scenario, against which fileloop's time and memory are shown."""


def _race(data: Dataset) -> Scenario:
    return Scenario(data, tools=EVERY_TOOL, targets=("duckdb", "postgres"))


_MANY = Dataset(10_000, 400)
_MEDIUM = Dataset(200, 10_000)
_CLEAN = Dataset(10, 50_000, grows="rows")
_MESSY = replace(_CLEAN, style="messy.csv")
_UNPIVOTED = Dataset(20, 100_000, aggregate=None, grows="rows")

GROUPS: dict[str, dict[str, Scenario]] = {
    "first-loads": {
        "workbooks": _race(Dataset(1_000, 5_000, "xlsx")),
        "small-csvs": _race(_MANY),
        "large-csvs": _race(Dataset(40, 1_000_000, grows="rows")),
        "twelve-files": _race(Dataset(12, 500, "xlsx", grows="never")),
    },
    "changes": {
        "nothing-changed": Scenario(_MANY, "nothing changed", DLT),
        "one-beside-10": Scenario(Dataset(10, 400, grows="never"), "one new file", DLT),
        "one-beside-10000": Scenario(_MANY, "one new file", DLT, baseline="one-beside-10"),
    },
    "ways": {
        "ways-10": Scenario(Dataset(10, 400, grows="never"), "ways", WAYS[:3]),
        "ways-2000": Scenario(Dataset(2_000, 400), "ways", WAYS[:3]),
        "tick-50000": Scenario(Dataset(50_000, 10), "ways", WAYS[3:]),
    },
    "memory": {
        "2gb-csv": Scenario(Dataset(1, 50_000_000, aggregate=None, grows="rows")),
        "files-1x": Scenario(Dataset(20, 100_000, grows="rows")),
        "files-10x": Scenario(Dataset(200, 100_000, grows="rows"), baseline="files-1x"),
    },
    "wide": {
        "500-columns": Scenario(replace(_MEDIUM, names=500)),
        "text-heavy": Scenario(replace(_UNPIVOTED, shape="texts")),
        "date-heavy": Scenario(replace(_UNPIVOTED, shape="dates", style="day-first.csv")),
        "clean-1x": Scenario(_CLEAN),
        "clean-10x": Scenario(replace(_CLEAN, rows=500_000), baseline="clean-1x"),
        "messy-1x": Scenario(_MESSY, baseline="clean-1x"),
        "messy-10x": Scenario(replace(_MESSY, rows=500_000), baseline="messy-1x"),
        "many-sheets": Scenario(Dataset(40, 500, "xlsx", sheets=50), read={"sheet": "*"}),
        "medium": Scenario(_MEDIUM),
        **{
            f"aggregate-{name}": Scenario(replace(_MEDIUM, aggregate=name), baseline="medium")
            for name in ("sum", "mean", "min", "max", "count", "first", "last")
        },
        "target-key": Scenario(_MEDIUM, key=("store", "day"), baseline="medium"),
        "other-targets": Scenario(
            _MEDIUM,
            targets=("postgres", "sqlite", "mysql", "merged.csv", "merged.parquet"),
            baseline="medium",
        ),
    },
    "sftp": {
        "sftp-small": Scenario(Dataset(1_000, 400), "fetch", SFTP, ("folder",)),
        "sftp-large": Scenario(
            Dataset(1, 12_500_000, aggregate=None, grows="rows"), "fetch", SFTP, ("folder",)
        ),
    },
}
SCENARIOS = {name: scenario for group in GROUPS.values() for name, scenario in group.items()}
