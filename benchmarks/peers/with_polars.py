"""INBOX URL: a script on two threads. It keeps no state, so it can only load everything."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
from by_polars import append, pivoted

inbox, url = sys.argv[1:]
with ThreadPoolExecutor(2) as pool:
    frames = list(pool.map(pivoted, sorted(Path(inbox).iterdir())))
append(pl.concat(frames, how="diagonal_relaxed", rechunk=True), url)
