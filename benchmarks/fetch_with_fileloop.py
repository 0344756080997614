"""Copies the source of ./fileloop.yaml into ./inbox, over as many connections as a run uses."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from fileloop_assets.settings.load import load_project
from fileloop_assets.sources import Entry, open_source


def main() -> None:
    pipeline = load_project(Path.cwd()).pipelines["sales"]
    (inbox := Path("inbox")).mkdir()

    def fetch(entry: Entry) -> bool:
        with (inbox / entry.file).open("wb") as sink:
            return source.fetch(entry, sink)

    with (
        closing(open_source(pipeline)) as source,
        ThreadPoolExecutor(pipeline.source.connections) as pool,
    ):
        if not all(list(pool.map(fetch, source.list(lambda _: False)))):
            raise SystemExit("A file changed while it was fetched.")


if __name__ == "__main__":
    main()
