"""Shaped rows on disk, between `pivoted` and `summary`.

A part is one batch: its chunks and its outcomes. It is a cache, not a stored format: whatever
cannot be read back is shaped again from the kept files.
"""

import pickle
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fileloop_assets.shaping.outcomes import Refused, Shaped

if TYPE_CHECKING:
    import polars as pl

Outcomes = Sequence[Shaped | Refused]
_OUTCOMES = "outcomes.pickle"


def write_chunk(folder: Path, number: int, chunk: "pl.DataFrame") -> None:
    with (folder / f"{number}.arrow").open("wb") as sink:
        chunk.write_ipc(sink)


def seal(folder: Path, chunks: int, outcomes: Outcomes) -> None:
    """Finish a part. The sizes show later whether a power cut left its chunks whole."""
    sizes = [(folder / f"{number}.arrow").stat().st_size for number in range(chunks)]
    (folder / _OUTCOMES).write_bytes(pickle.dumps((sizes, outcomes)))


def read_outcomes(folder: Path) -> Outcomes | None:
    """A part's outcomes, or None if the part is gone or not whole."""
    try:
        sizes, outcomes = pickle.loads((folder / _OUTCOMES).read_bytes())
        whole = all((folder / f"{n}.arrow").stat().st_size == size for n, size in enumerate(sizes))
    except Exception:  # unpickling a damaged file can raise anything
        return None
    return outcomes if whole else None


def read_chunks(folder: Path) -> Iterator["pl.DataFrame"]:
    import polars as pl

    for path in sorted(folder.glob("*.arrow"), key=lambda path: int(path.stem)):
        yield pl.scan_ipc(path, glob=False, hive_partitioning=False).collect()
