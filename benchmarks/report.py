"""The results as Markdown."""

import os
import platform
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import median

import psutil

from benchmarks.loads import SAMPLED
from benchmarks.measure import Run
from benchmarks.scenarios import SCENARIOS


@dataclass
class Result:
    scenario: str
    files: str
    target: str
    tool: str
    runs: list[Run] = field(default_factory=list)
    failure: str | None = None

    @property
    def seconds(self) -> float:
        return median(run.seconds for run in self.runs)

    @property
    def peak_mb(self) -> float:
        return median(run.peak_mb for run in self.runs)


def markdown(results: Sequence[Result], rounds: int) -> str:
    ours = {(r.scenario, r.target): r for r in results if r.tool == "fileloop" and not r.failure}
    memory = psutil.virtual_memory().total / 2**30
    parts = [
        f"{os.cpu_count()} cores, {memory:.0f} GiB, {platform.system()} {platform.machine()}, "
        f"Python {platform.python_version()}. Medians of {rounds}; every answer checked.",
        _table(
            "scenario|files|target|tool|seconds|range|peak MB|time / fileloop's",
            (_row(result, ours.get((result.scenario, result.target))) for result in results),
        ),
    ]
    if any(result.tool == SAMPLED for result in results):
        parts.append(f"The time of {SAMPLED} is worked out from its first files.")
    pairs = [
        [
            name,
            target,
            base.scenario,
            _ratio(r.seconds, base.seconds),
            _ratio(r.peak_mb, base.peak_mb),
        ]
        for (name, target), r in ours.items()
        if (base := ours.get((SCENARIOS[name].baseline or "", "duckdb")))
    ]
    if pairs:
        parts.append(_table("fileloop on|target|against|time|memory", pairs))
    return "\n\n".join(parts)


def _row(result: Result, ours: Result | None) -> list[str]:
    names = [result.scenario, result.files, result.target, result.tool]
    if result.failure:
        return [*names, f"FAILED: {result.failure}", "", "", ""]
    times = [run.seconds for run in result.runs]
    return [
        *names,
        f"{result.seconds:.2f}",
        f"{min(times):.2f} to {max(times):.2f}",
        f"{result.peak_mb:,.0f}" if result.peak_mb else "",
        _ratio(result.seconds, ours.seconds) if ours else "",
    ]


def _ratio(value: float, base: float) -> str:
    return f"{value / base:.2f}x"


def _table(header: str, rows: Iterable[list[str]]) -> str:
    names = header.split("|")
    return "\n".join(f"| {' | '.join(row)} |" for row in [names, ["---"] * len(names), *rows])
