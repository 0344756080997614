"""Every folder under examples/ gives exactly the table, and leaves the folder, that it promises."""

import os
import shutil
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from fileloop_assets.loop.expect import not_sent
from fileloop_assets.loop.opened import open_loop
from fileloop_assets.settings.load import load_project
from fileloop_assets_tests.servers.ftp import ftp_server
from fileloop_assets_tests.servers.s3 import s3_server
from fileloop_assets_tests.servers.ssh import ssh_server
from fileloop_assets_tests.site import Site

EXAMPLES = Path(__file__).parents[1] / "examples"
NAMES = sorted(path.name for path in EXAMPLES.iterdir() if path.is_dir())
STOCK = ("item", "qty", "_file")
MONDAY = [STOCK, ("bolt", 3, "monday.csv"), ("nut", 5, "monday.csv")]
UPLOADED = [
    ("store", "revenue", "cost", "month", "_file"),
    ("Leeds", 120, 70, "2026-01", "sales_2026-01.csv"),
    ("Leeds", 135, 80, "2026-02", "sales_2026-02.csv"),
]


class Example(Site):
    """A copy of an example that does not wait for its files to settle."""

    def __init__(self, name, folder, workers, patch):
        super().__init__(folder, workers)
        self.patch = patch
        self.inbox.rmdir()
        leftovers = shutil.ignore_patterns(".fileloop", "*.duckdb*", "merged.*", "__pycache__")
        shutil.copytree(EXAMPLES / name, folder, ignore=leftovers, dirs_exist_ok=True)
        text = self.config.read_text()
        self.config.write_text(text.replace("source:\n", "source:\n      settle_seconds: 0\n"))
        # Git keeps no times, so the files are made to have arrived in the order of their names.
        for at, file in enumerate(self.files(), 1):
            os.utime(self.inbox / file, (at * 1000, at * 1000))

    @property
    def pipeline(self):
        [pipeline] = load_project(self.config).select()
        return pipeline

    def loop(self, **options):
        return open_loop(load_project(self.config), self.pipeline.name, **options)

    def files(self):
        paths = (path for path in self.inbox.rglob("*") if path.is_file())
        return sorted(path.relative_to(self.inbox).as_posix() for path in paths)

    def table(self):
        name = self.pipeline.table
        header = tuple(row[0] for row in self.sql(f"DESCRIBE {name}"))
        return [header, *self.sql(f"FROM {name} ORDER BY ALL")]

    def uploads(self):
        return {path.name: path.read_bytes() for path in (self.folder / "upload").iterdir()}


EXPECTATIONS = {}


def expectation(check):
    EXPECTATIONS[check.__name__.replace("_", "-")] = check
    return check


@pytest.mark.parametrize("name", NAMES)
def test_an_example_does_what_it_says(name, tmp_path, workers, monkeypatch):
    assert name in EXPECTATIONS, f"examples/{name} needs an expectation in this module"
    example = Example(name, tmp_path / "example", workers, monkeypatch)
    before = example.files()
    after = EXPECTATIONS[name](example)
    assert example.files() == (before if after is None else after)


def test_every_expectation_has_an_example_that_the_recipes_link_to():
    recipes = (EXAMPLES.parent / "docs" / "recipes.md").read_text("utf-8")
    assert sorted(EXPECTATIONS) == NAMES
    assert [name for name in NAMES if f"(../examples/{name})" not in recipes] == []


# An expectation that changes the inbox returns the files that should be left in it.


@expectation
def sftp(example):
    with ssh_server(example.folder.parent / "server") as server:
        shutil.copytree(example.folder / "upload", server.root, dirs_exist_ok=True)
        example.patch.setenv("SFTP_URL", server.url)
        example.patch.setenv("SFTP_KEY_FILE", server.options["key_file"])
        example.patch.setenv("SFTP_KNOWN_HOSTS", server.options["known_hosts"])
        example.command("run")
    assert example.table() == UPLOADED
    assert {path.name: path.read_bytes() for path in server.root.iterdir()} == example.uploads()


@expectation
def ftp(example):
    with ftp_server(example.folder.parent / "server") as server:
        shutil.copytree(example.folder / "upload", server.root, dirs_exist_ok=True)
        example.patch.setenv("FTP_URL", server.url)
        example.patch.setenv("FTP_PASSWORD", server.options["password"])
        example.run()
    assert example.table() == UPLOADED
    assert {path.name: path.read_bytes() for path in server.root.iterdir()} == example.uploads()


@expectation
def s3(example):
    with s3_server() as server:
        for name, data in example.uploads().items():
            server.put(name, data)
        example.patch.setenv("S3_URL", server.url)
        example.run()
        left = server.client.list_objects_v2(Bucket=server.bucket)["Contents"]
        assert example.table() == UPLOADED
    assert {one["Key"].removeprefix("in/") for one in left} == set(example.uploads())


@expectation
def control_files(example):
    example.run()
    assert example.table() == MONDAY
    states = {"monday.csv": "loaded", "tuesday.csv": "failed", "wednesday.csv": "waiting"}
    assert example.states() == states
    assert "says rows is 2, but the file has 1" in example.status()["tuesday.csv"].reason


@expectation
def trailer_line(example):
    example.run()
    assert example.table() == MONDAY
    assert "may be cut off" in example.status()["tuesday.csv"].reason


@expectation
def latest_only(example):
    example.run()
    newest = "stock_2026-03-02.csv"
    assert example.table() == [STOCK, ("nut", 45, newest), ("pin", 10, newest)]
    assert example.states() == {"stock_2026-03-01.csv": "skipped", newest: "loaded"}


@expectation
def archive_and_quarantine(example):
    example.run()
    assert example.table() == MONDAY
    assert "row 3" in (example.inbox / "rejected/tuesday.csv.reason.txt").read_text()
    return ["archive/monday.csv", "rejected/tuesday.csv", "rejected/tuesday.csv.reason.txt"]


@expectation
def append(example):
    example.run()
    shutil.copy(example.folder / "later/orders.csv", example.inbox)
    example.run()
    assert example.table() == [
        (*STOCK, "_version"),
        ("bolt", 3, "orders.csv", 1),
        ("nut", 2, "orders.csv", 2),
        ("nut", 5, "orders.csv", 1),
    ]


@expectation
def mirror(example):
    example.run()
    assert example.table() == [STOCK, ("nut", 5, "leeds.csv"), ("pin", 9, "york.csv")]
    (example.inbox / "york.csv").unlink()
    example.run()
    assert example.table() == [STOCK, ("nut", 5, "leeds.csv")]
    return ["leeds.csv"]


@expectation
def resends(example):
    example.run()
    assert example.table() == [
        ("item", "qty", "branch", "month", "_file"),
        ("nut", 5, "leeds", "2026-01", "leeds_2026-01_corrected.csv"),
        ("nut", 6, "leeds", "2026-02", "leeds_2026-02.csv"),
        ("pin", 9, "york", "2026-01", "york_2026-01.csv"),
    ]
    with example.loop(dry=True) as loop:
        assert not_sent(loop) == [{"month": "2026-02", "branch": "york"}]


@expectation
def month_end(example):
    from dagster._utils.schedules import schedule_execution_time_iterator

    example.run()
    assert example.table() == [STOCK, ("bolt", 3, "leeds.csv"), ("nut", 5, "leeds.csv")]
    pipeline, london = example.pipeline, ZoneInfo("Europe/London")
    start = datetime(2028, 2, 1, tzinfo=london).timestamp()
    ticks = schedule_execution_time_iterator(start, pipeline.schedule, pipeline.timezone)
    expected = [datetime(2028, *day, 18, tzinfo=london) for day in ((2, 29), (3, 31), (4, 30))]
    assert [next(ticks) for _ in expected] == expected


@expectation
def merged_file(example):
    example.run()
    lines = (example.folder / "merged.csv").read_text().splitlines()
    assert lines == ["Item;Unit Price", "nut;0.10", "bolt;0.25", "pin;1.50"]


@expectation
def branch_reports(example):
    example.run()
    figures = ("sales_plan", "sales_actual", "cost_plan", "cost_actual")
    leeds = ("Leeds", "2026-01", "GBP", "leeds/report.xlsx")
    york = ("York", "2026-01", "GBP thousand", "york/report.xlsx")
    assert example.table() == [
        ("item", *figures, "branch", "period", "unit", "_file"),
        ("bolt", 200, 190, 120, 115, *leeds),
        ("nut", 3, 4, 1, 2, *york),
        ("nut", 100, 110, 60, 65, *leeds),
        ("pin", 5, 6, 2, 3, *york),
    ]


@expectation
def key_upsert(example):
    example.run()
    assert example.table() == [
        STOCK,
        ("bolt", 30, "changes_01.csv"),
        ("nut", 45, "changes_02.csv"),
        ("pin", 10, "changes_02.csv"),
    ]


@expectation
def transform(example):
    example.run()
    assert example.table() == [
        ("item", "qty", "price", "amount", "share", "_file"),
        ("bolt", 1, 5, 5, 0.25, "monday.csv"),
        ("nut", 5, 3, 15, 0.75, "monday.csv"),
    ]
