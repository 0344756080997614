"""Regroups chunks of rows into the sizes that a database loads best."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import polars as pl

_MOST_BYTES = 32 * 2**20


def in_batches(frames: Iterable[pl.DataFrame], rows: int) -> Iterator[pl.DataFrame]:
    """The same rows in order, in multiples of `rows` where columns and memory allow. None empty."""
    held: pl.DataFrame | None = None
    for frame in frames:
        if not frame.height:
            continue
        if held is not None and held.schema == frame.schema:
            frame = held.vstack(frame)
        elif held is not None:
            yield held
        ready = frame.height - frame.height % rows
        if not ready and frame.estimated_size() > _MOST_BYTES:
            ready = frame.height
        held = frame.slice(ready) if ready < frame.height else None
        if ready:
            yield frame.head(ready)
    if held is not None:
        yield held


def one_ahead(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The next frame is made on another core while the database takes this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, frames, None)
        while (frame := coming.result()) is not None:
            coming = pool.submit(next, frames, None)
            yield frame
