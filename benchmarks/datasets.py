"""Folders of seeded files, kept between runs with the answer that each file should give."""

import hashlib
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

import polars as pl

from benchmarks import shapes, writers
from benchmarks.answers import Answer, fingerprint, total
from benchmarks.environment import HERE, WORK, say

_WRITERS: dict[str, writers.Writer] = {
    "csv": writers.csv,
    "day-first.csv": writers.day_first_csv,
    "messy.csv": writers.messy_csv,
    "xlsx": writers.xlsx,
}
_ROWS_AT_ONCE = 1_000_000
_FIRST_MODIFIED = 1_700_000_000
_RECIPE = ("answers.py", "datasets.py", "shapes.py", "writers.py")


@dataclass(frozen=True)
class Dataset:
    files: int
    rows: int
    """In each file, or in each sheet."""
    style: str = "csv"
    shape: Literal["metrics", "texts", "dates"] = "metrics"
    aggregate: str | None = "none"
    """None for no pivot."""
    names: int = 10
    sheets: int = 1
    grows: Literal["files", "rows", "never"] = "files"
    """What `--scale` changes."""

    def scaled(self, scale: float) -> Self:
        if self.grows == "files":
            return replace(self, files=max(round(self.files * scale), 1))
        if self.grows == "rows":
            return replace(self, rows=max(round(self.rows * scale / 1000), 1) * 1000)
        return self

    def __str__(self) -> str:
        sheets = f"{self.sheets} sheets x " if self.sheets > 1 else ""
        return f"{self.files:,} {self.style.rpartition('.')[2]} x {sheets}{self.rows:,} rows"

    def prepare(self) -> tuple[Path, list[Answer]]:
        """The folder, and each file's answer. A change to the code that writes it starts afresh."""
        recipe = f"{self!r} {pl.__version__}" + "".join((HERE / n).read_text() for n in _RECIPE)
        kind = hashlib.sha256(repr(self).encode()).hexdigest()[:6]
        home = WORK / "data" / f"{self.files}x{self.rows}-{self.style}-{kind}"
        done = home / f"{hashlib.sha256(recipe.encode()).hexdigest()[:12]}.json"
        if not done.exists():
            say(f"Writing {self}")
            shutil.rmtree(home, ignore_errors=True)
            (home / "inbox").mkdir(parents=True)
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                answers = pool.map(lambda n: self.write(n, home / "inbox"), range(self.files))
                done.write_text(json.dumps(list(answers)))
        return home / "inbox", [Answer(*answer) for answer in json.loads(done.read_text())]

    def write(self, number: int, folder: Path) -> Answer:
        """Files are dated in the order of their numbers, as loading by date needs."""
        path = folder / f"sales_{number:06}.{self.style.rpartition('.')[2]}"
        answers = []
        with path.open("wb") as file:
            for start in range(0, self.rows, _ROWS_AT_ONCE):
                rows = range(start, min(start + _ROWS_AT_ONCE, self.rows))
                frames = [self._rows(rows, number * self.sheets + n) for n in range(self.sheets)]
                _WRITERS[self.style](frames, file, start == 0)
                for frame in frames:
                    table = shapes.pivoted(frame, self.aggregate) if self.aggregate else frame
                    answers.append(fingerprint(table.with_columns(_file=pl.lit(path.name))))
        os.utime(path, (_FIRST_MODIFIED + number,) * 2)
        return total(answers)

    def _rows(self, rows: range, seed: int) -> pl.DataFrame:
        if self.shape == "metrics":
            repeats = 1 if self.aggregate in (None, "none") else 2
            return shapes.metrics(rows, seed, self.names, repeats)
        return (shapes.texts if self.shape == "texts" else shapes.dates)(rows, seed)
