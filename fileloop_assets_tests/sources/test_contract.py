"""What `base.Source` promises, on every kind of source."""

import errno
import io
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from fileloop_assets.errors import BadFile, SourceError
from fileloop_assets.sources import Entry
from fileloop_assets_tests.sources.sites import everywhere, fetched, listed


def test_a_listing_holds_the_files_of_the_root_and_of_accepted_folders(site):
    for file in ("a.csv", ".done", "x/b.csv", "x/y/c.csv", "x/no/d.csv", "no/e.csv"):
        site.put(file, file.encode())
    entries = site.open().list(lambda folder: folder in ("x", "x/y"))
    sizes = {entry.file: entry.size for entry in entries}
    assert sizes == {".done": 5, "a.csv": 5, "x/b.csv": 7, "x/y/c.csv": 9}
    assert all(abs(entry.modified - time.time()) < 3600 for entry in entries)


def test_files_arrive_byte_for_byte_from_many_threads(site):
    names = [
        "two  words.csv",
        " lead.csv",
        "销售.csv",
        "stock[1].csv",
        "*.csv",
        "-l",
        "a%20#?;.csv",
    ]
    sizes = [0, 1, 32768, 261120, 261121, 2 * 261120, 9_000_000]
    files = {name: random.randbytes(size) for name, size in zip(names, sizes, strict=True)}
    for name, data in files.items():
        site.put(name, data)
    source = site.open(connections=2)

    def fetch(entry):
        sink = io.BytesIO()
        assert source.fetch(entry, sink)
        return entry.file, sink.getvalue()

    with ThreadPoolExecutor(4) as threads:
        assert dict(threads.map(fetch, source.list(everywhere))) == files


def test_the_stamp_changes_with_the_file_and_only_then(site):
    site.put("a.csv", b"one")
    source = site.open()
    first = listed(source)
    fetched(source, "a.csv")
    assert listed(source) == first
    site.put("a.csv", b"two")
    site.put("b.csv")
    second = listed(source)
    assert second["a.csv"].stamp != first["a.csv"].stamp
    assert "b.csv" in second


def test_a_file_that_is_no_longer_as_listed_is_neither_fetched_nor_touched(site):
    changes = {"same_size": b"two", "longer": b"x" * 3_000_000, "shorter": b""}
    for file in (*changes, "gone"):
        site.put(file, b"one")
    source = site.open()
    entries = source.list(everywhere)
    for file, data in changes.items():
        site.put(file, data)
    site.remove("gone")
    assert [source.fetch(entry, io.BytesIO()) for entry in entries] == [False] * 4
    assert [source.move(entry, "archive") for entry in entries] == [None] * 4
    assert [source.delete(entry) for entry in entries] == [False] * 4
    assert site.contents() == changes
    assert fetched(source, "same_size") == b"two"


def test_a_file_that_changes_during_its_download_is_not_passed_as_good(site):
    # Too long to have been asked for in one go.
    site.put("a.csv", bytes(9_000_000))

    class Meddling(io.BytesIO):
        def write(self, data):
            if not self.tell():
                site.put("a.csv", b"x" * 9_000_000)
            return super().write(data)

    source = site.open()
    assert not source.fetch(listed(source)["a.csv"], Meddling())


def test_a_full_disk_is_blamed_on_neither_the_file_nor_the_source(site):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    site.put("a.csv")
    source = site.open()
    with pytest.raises(OSError, match="No space"):
        source.fetch(listed(source)["a.csv"], Full())


def test_moving_makes_folders_and_never_overwrites(site):
    source, moved = site.open(), []
    for data in (b"1", b"2", b"3"):
        site.put("x/a.csv.gz", data)
        moved.append(source.move(listed(source)["x/a.csv.gz"], "old/2026"))
    assert moved == ["old/2026/x/a.csv.gz", "old/2026/x/a.1.csv.gz", "old/2026/x/a.2.csv.gz"]
    assert site.contents() == dict(zip(moved, (b"1", b"2", b"3"), strict=True))


def test_a_file_and_its_note_can_go_to_a_folder_outside_the_root(site):
    site.put("a.csv", b"a")
    site.put("b.csv", b"b")
    source, outside = site.open(), site.path.removesuffix("in") + "failed"
    entries = listed(source)
    assert source.move(entries["a.csv"], outside) == f"{outside}/a.csv"
    assert source.move(entries["b.csv"], "../failed") == "../failed/b.csv"
    source.write(f"{outside}/a.csv.txt", b"a long first reason")
    source.write(f"{outside}/a.csv.txt", b"why")
    assert site.contents("../failed") == {"a.csv": b"a", "a.csv.txt": b"why", "b.csv": b"b"}
    assert site.contents() == {}


def test_deleting_takes_one_file_even_if_its_name_is_a_pattern(site):
    site.put("*.csv")
    site.put("a.csv", b"a")
    entry = listed(site.open())["*.csv"]
    assert site.open().delete(entry)
    assert site.contents() == {"a.csv": b"a"}


def test_paths_are_placed_below_the_root_or_outside_it(site):
    source = site.open()
    inside = {"old/": "old", "./a/../b": "b", f"{site.path}/x/y": "x/y", "../in/z": "z", ".": ""}
    assert {path: source.below_root(path) for path in inside} == inside
    assert [source.below_root(path) for path in ("../x", f"{site.path}box")] == [None, None]


def test_an_empty_root_is_empty_and_a_missing_one_is_an_error(site):
    assert site.open().list(everywhere) == []
    missing = site.open(url=f"{site.url}/typo")
    with pytest.raises(SourceError, match="in/typo: the folder does not exist"):
        missing.list(everywhere)
    with pytest.raises(SourceError, match="does not exist"):
        missing.fetch(Entry("a.csv", 1, 0, ""), io.BytesIO())


def test_a_url_that_names_a_file_says_what_to_set(site):
    site.put("a.csv")
    with pytest.raises(SourceError, match=r"not a folder.*source\.include"):
        site.open(url=f"{site.url}/a.csv").list(everywhere)


def test_no_name_leads_outside_the_root(site):
    source = site.open()
    for name in ("../a.csv", "/etc/a.csv", "x/../../a.csv", "..\\a.csv", "a\0.csv"):
        entry = Entry(name, 1, 0, "")
        with pytest.raises(BadFile, match="not safe"):
            source.fetch(entry, io.BytesIO())
        with pytest.raises(BadFile, match="not safe"):
            source.move(entry, "archive")
        with pytest.raises(BadFile, match="not safe"):
            source.delete(entry)


def test_an_address_is_the_whole_path(site):
    source = site.open()
    assert source.address("x/a.csv") == f"{source.address()}/x/a.csv"
    assert source.address().endswith(site.url)
