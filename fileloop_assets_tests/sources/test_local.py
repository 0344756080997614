import errno
import io
import os
import time
from pathlib import Path

import pytest

from fileloop_assets.errors import BadFile, SourceError
from fileloop_assets.sources import local
from fileloop_assets_tests.servers.programs import wait_for
from fileloop_assets_tests.sources.sites import everywhere, fetched, listed

pytestmark = pytest.mark.parametrize("site", ["local"], indirect=True)


def refuse(monkeypatch, function, ending, code=errno.EACCES):
    """File modes do not stop root, so the refusal is put into the call."""
    real = getattr(os, function)

    def refusing(path, *more, **named):
        if str(path).endswith(ending):
            raise OSError(code, os.strerror(code))
        return real(path, *more, **named)

    monkeypatch.setattr(os, function, refusing)


def test_a_rewrite_that_keeps_size_and_time_changes_the_stamp_and_is_fresh(site):
    path, source = site.root / "a.csv", site.open()

    def rewrite():
        path.write_bytes(b"same size")
        os.utime(path, (1000, 1000))
        return listed(source)["a.csv"]

    first = rewrite()
    wait_for(lambda: rewrite().stamp != first.stamp, "the clock of the file system to tick", 5)
    assert first.modified == 1000
    assert abs(first.quiet_since - time.time()) < 3600


def test_a_share_whose_clock_is_ahead_makes_no_claim_to_quiet(site, monkeypatch):
    site.put("a.csv")
    monkeypatch.setattr(local, "_CLOCK_SLACK", -3600)
    assert listed(site.open())["a.csv"].quiet_since is None


def test_a_folder_can_be_named_in_every_usual_way(site, monkeypatch):
    site.put("x #1/a.csv", b"a")
    folder = site.root / "x #1"
    (site.folder / "link").symlink_to(folder)
    monkeypatch.setenv("HOME", str(site.root))
    for url in (str(folder), folder.as_uri(), f"file://{folder}", "~/x #1", "link"):
        assert fetched(site.open(url=url), "a.csv") == b"a"


def test_a_sub_folder_that_cannot_be_listed_stops_the_listing(site, monkeypatch):
    site.put("closed/a.csv")
    refuse(monkeypatch, "scandir", "closed")
    with pytest.raises(SourceError, match="closed/ cannot be listed: Permission denied"):
        site.open().list(everywhere)


def test_a_folder_renamed_during_the_listing_is_found_under_its_new_name(site):
    site.put("before/a.csv")

    def descend(folder):
        if folder == "before":
            (site.root / "before").rename(site.root / "after")
        return True

    assert [entry.file for entry in site.open().list(descend)] == ["after/a.csv"]


def test_a_file_that_cannot_be_read_is_its_own_fault(site, monkeypatch):
    site.put("a.csv")
    refuse(monkeypatch, "open", "a.csv")
    with pytest.raises(BadFile, match=r"^a\.csv: cannot be read: Permission denied\.$"):
        fetched(site.open(), "a.csv")


def test_a_pipe_put_in_a_files_place_does_not_hang_the_fetch(site):
    site.put("a.csv")
    entry = listed(site.open())["a.csv"]
    site.remove("a.csv")
    os.mkfifo(site.root / "a.csv")
    assert not site.open().fetch(entry, io.BytesIO())


def test_a_name_taken_at_the_last_moment_is_not_overwritten(site, monkeypatch):
    real = local.Disk.rename

    def overtaken(disk, old, new):
        if new.endswith("/a.csv"):
            Path(new).write_bytes(b"theirs")
        real(disk, old, new)

    monkeypatch.setattr(local.Disk, "rename", overtaken)
    site.put("a.csv", b"ours")
    source = site.open()
    assert source.move(listed(source)["a.csv"], "old") == "old/a.1.csv"
    assert site.contents() == {"old/a.csv": b"theirs", "old/a.1.csv": b"ours"}


class TestAcrossFileSystems:
    @pytest.fixture
    def move(self, site, monkeypatch):
        site.put("a.csv", b"rows")
        os.utime(site.root / "a.csv", (1000, 1000))
        refuse(monkeypatch, "replace", "in/a.csv", errno.EXDEV)
        source = site.open()
        return lambda: source.move(listed(source)["a.csv"], "old")

    def test_the_file_arrives_with_its_time(self, site, move):
        assert move() == "old/a.csv"
        assert site.contents() == {"old/a.csv": b"rows"}
        assert (site.root / "old/a.csv").stat().st_mtime == 1000

    def test_an_interruption_leaves_the_original(self, site, move, monkeypatch):
        def interrupt(descriptor):
            raise KeyboardInterrupt

        monkeypatch.setattr(os, "fsync", interrupt)
        with pytest.raises(KeyboardInterrupt):
            move()
        assert site.contents() == {"a.csv": b"rows"}

    def test_a_correction_that_arrives_meanwhile_stays(self, site, move, monkeypatch):
        monkeypatch.setattr(os, "fsync", lambda descriptor: site.put("a.csv", b"corrected"))
        assert move() is None
        assert site.contents() == {"a.csv": b"corrected"}

    def test_an_original_that_cannot_be_removed_leaves_no_copy(self, site, move, monkeypatch):
        refuse(monkeypatch, "unlink", "in/a.csv", errno.EROFS)
        with pytest.raises(BadFile, match="cannot be moved to old: Read-only"):
            move()
        assert site.contents() == {"a.csv": b"rows"}
