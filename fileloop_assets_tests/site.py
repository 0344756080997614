"""A project folder for tests: an inbox, its settings, and ways to run it and look at the result."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import duckdb

from fileloop_assets.loop import amend
from fileloop_assets.loop.batches import Batches
from fileloop_assets.loop.due import find_due
from fileloop_assets.loop.opened import open_loop
from fileloop_assets.loop.status import catch_up, status_rows, version_rows
from fileloop_assets.loop.sync import Request, sync
from fileloop_assets.settings.load import load_project
from fileloop_assets_tests.servers.programs import wait_for

FILELOOP = str(Path(sys.executable).with_name("fileloop"))
PIVOT = {"index": ["shop"], "names_from": "metric", "values_from": "value"}


def stock(**quantities):
    """A small CSV of items and quantities."""
    return "item,qty\n" + "".join(f"{item},{qty}\n" for item, qty in quantities.items())


class Site:
    """One pipeline, "sales". `run` calls the loop directly; `command` starts the real program."""

    def __init__(self, folder, workers=None):
        self.folder = folder
        self.inbox = folder / "inbox"
        self.inbox.mkdir(parents=True)
        self.config = folder / "fileloop.yaml"
        self.database = folder / "warehouse.duckdb"
        self.state = folder / ".fileloop"
        self.workers = workers
        self.configure()

    def configure(self, source=(), others=(), top=(), **settings):
        source = {"url": "inbox", "settle_seconds": 0, **dict(source)}
        pipelines = {**dict(others), "sales": {"source": source, **settings}}
        draft = self.folder / "draft.yaml"
        draft.write_text(json.dumps({"pipelines": pipelines, **dict(top)}), "utf-8")
        draft.replace(self.config)

    def put(self, name, text, modified=None):
        path = self.inbox / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        if modified is not None:
            os.utime(path, (modified, modified))
        return path

    def loop(self, **options):
        return open_loop(load_project(self.config), "sales", **options)

    def run(self, dry=False, **request):
        with self.loop(dry=dry) as loop, Batches(loop, self.workers) as batches:
            report = sync(loop, Request(**request), batches)
        if report.error:
            raise report.error
        return report

    def retract(self, file):
        with self.loop() as loop:
            amend.retract(loop, file)
        self.run(fetch=False)

    def restore(self, file, version):
        with self.loop() as loop:
            amend.restore(loop, file, str(version))
        self.run(fetch=False)

    def due(self):
        with self.loop() as loop:
            return find_due(loop)

    def status(self):
        with self.loop(dry=True, wait=False) as loop:
            catch_up(loop)
            return {row.file: row for row in status_rows(loop)}

    def states(self):
        return {file: row.state for file, row in self.status().items()}

    def history(self):
        with self.loop(dry=True) as loop:
            return [(row.file, row.version, row.state) for row in version_rows(loop)]

    def sql(self, query):
        def connect():
            with suppress(duckdb.IOException):  # a sensor's tick has it for a moment
                return duckdb.connect(str(self.database))

        with wait_for(connect, "the database to be free") as database:
            return database.execute(query).fetchall()

    def viewer(self, read_only):
        """Another process, which holds the database open until its input ends."""
        hold = "import duckdb, sys; d = duckdb.connect(sys.argv[1], {}); print(); sys.stdin.read()"
        command = [sys.executable, "-uc", hold.format(read_only), str(self.database)]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        process.stdout.readline()
        return process

    def rows(self, columns="item, qty"):
        return self.sql(f"SELECT {columns} FROM sales ORDER BY ALL")

    def types(self):
        return {row[0]: row[1] for row in self.sql("DESCRIBE sales") if row[0][0] != "_"}

    def kept(self):
        return [path for path in (self.state / "kept" / "sales").iterdir() if path.is_file()]

    def command(self, *words, env=(), code=0):
        done = subprocess.run(
            [FILELOOP, *map(str, words)],
            cwd=self.folder,
            env={**os.environ, **dict(env)},
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert done.returncode == code, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done
