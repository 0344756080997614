"""INBOX URL polars|pandas [plain]: dlt's filesystem source, incremental by modification date.

Each page of files is pivoted on a thread and handed over as one frame, which dlt writes as Parquet
and loads in bulk without normalizing it row by row. `plain` is the first thing that one
would write: a frame for each file, on one thread.
"""

import sys
from pathlib import Path

import dlt
import pyarrow  # noqa: F401  (dlt fails if a thread is still importing a library that it looks at)
from dlt.sources.filesystem import filesystem

inbox, url, library, *plain = sys.argv[1:]
if library == "polars":
    from by_polars import stacked
else:
    from by_pandas import stacked

size = next(Path(inbox).iterdir()).stat().st_size
# On small files pandas holds the interpreter's lock throughout, and threads only slow it.
threads = not plain and (library == "polars" or size > 50_000)


@dlt.transformer(name="sales", write_disposition="append", parallelized=threads)
def sales(page):
    paths = [Path(inbox, item["relative_path"]) for item in page]
    for some in ([path] for path in paths) if plain else [paths]:
        yield stacked(some)


files = filesystem(inbox, file_glob="*", files_per_page=1 if size > 5_000_000 else 100)
files.apply_hints(incremental=dlt.sources.incremental("modification_date"))
if url.startswith("postgresql"):
    destination = dlt.destinations.postgres(url)
    dlt.config["data_writer.file_max_items"] = 500_000  # several files load side by side
else:
    destination = dlt.destinations.duckdb(url.removeprefix("duckdb:///"))
pipeline = dlt.pipeline("sales", "state", destination=destination, dataset_name="loaded")
pipeline.run(files | sales, loader_file_format="parquet")
