"""One file as a load would take it, by the same code, with nothing written."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from fileloop_assets.dtypes import dtype_of
from fileloop_assets.loop.shape import Input, shape_files
from fileloop_assets.records import Columns
from fileloop_assets.settings.model import Pipeline
from fileloop_assets.shaping.cast import typed
from fileloop_assets.shaping.outcomes import ITEM, Refused, Shaped
from fileloop_assets.shaping.settle import settle


@dataclass(frozen=True)
class Preview:
    shaped: Shaped
    columns: Columns
    """The types that the file would give an empty table."""
    frame: pl.DataFrame
    notes: tuple[str, ...]


def preview_file(
    path: Path, file: str, pipeline: Pipeline, most_rows: int | None = None
) -> Preview | Refused:
    """`file` is the name that settings see. Every row is checked; `most_rows` are kept."""
    chunks: list[pl.DataFrame] = []

    def keep(chunk: pl.DataFrame) -> None:
        if most_rows is None:
            chunks.append(chunk)
        elif (room := most_rows - sum(map(len, chunks))) > 0:
            chunks.append(chunk.head(room))

    [shaped] = shape_files([Input(file, path)], pipeline, keep)
    if isinstance(shaped, Refused):
        return shaped
    settled = settle({}, {file: (file, shaped)}, pipeline, widens_exactly=lambda _: True)
    if settled.refused:
        return Refused(settled.refused[file], readable=True)
    empty = pl.DataFrame(schema={name: dtype_of(kind) for name, kind in settled.columns.items()})
    frames = [typed(chunk, {0: shaped}, settled.columns) for chunk in chunks]
    for frame in frames:
        frame.drop_in_place(ITEM)
    whole = pl.concat([empty, *frames], how="diagonal")
    return Preview(shaped, settled.columns, whole, shaped.notes + settled.notes)
