"""Links and awkward names, on the sources that have a file system behind them."""

import io
import os
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fileloop_assets.errors import BadFile, SourceError
from fileloop_assets.sources.spelling import spell, unspell
from fileloop_assets_tests.sources.sites import fetched, listed

on_disks = pytest.mark.parametrize("site", ["local", "sftp", "ftp", "ftp_no_mlsd"], indirect=True)


@on_disks
def test_a_link_to_a_file_inside_is_that_file(site):
    site.put("x/a.csv", b"inside")
    (site.root / "latest.csv").symlink_to("x/a.csv")
    (site.root / "dangling.csv").symlink_to("nothing.csv")
    (site.root / "again").symlink_to(".")
    (site.root / "loop").symlink_to("loop")
    source = site.open()
    assert set(listed(source)) == {"latest.csv", "x/a.csv"}
    assert fetched(source, "latest.csv") == b"inside"
    assert source.delete(listed(source)["latest.csv"])
    assert site.contents() == {"x/a.csv": b"inside"}


@on_disks
def test_a_link_to_the_outside_is_refused_by_name_and_can_be_put_aside(site):
    site.put("../private/pay.csv", b"private")
    (site.root / "pay.csv").symlink_to("../private/pay.csv")
    (site.root / "folder").symlink_to("../private")
    source, sink = site.open(), io.BytesIO()
    (entry,) = listed(source).values()
    with pytest.raises(BadFile, match=r"pay\.csv: .* link to a place outside the source"):
        source.fetch(entry, sink)
    assert sink.getvalue() == b""
    assert source.move(entry, "failed") == "failed/pay.csv"
    assert site.contents("../private") == {"pay.csv": b"private"}


@on_disks
def test_a_folder_swapped_for_a_link_after_the_listing_is_not_followed(site):
    site.put("x/a.csv", b"private")
    entry = listed(site.open())["x/a.csv"]
    (site.root / "x").rename(site.root.parent / "private")
    (site.root / "x").symlink_to("../private")
    source, sink = site.open(), io.BytesIO()
    assert not source.fetch(entry, sink)
    assert not source.delete(entry)
    assert sink.getvalue() == b""
    assert site.contents("../private") == {"a.csv": b"private"}


@on_disks
def test_nothing_is_written_through_a_planted_link(site):
    site.put("../private/pay.csv", b"private")
    site.put("x/a.csv")
    (site.root / "archive").symlink_to("../private")
    (site.root / "note.txt").symlink_to("../private/pay.csv")
    source = site.open()
    with pytest.raises(SourceError, match="link to a place outside the source"):
        source.move(listed(source)["x/a.csv"], "archive")
    source.write("note.txt", b"why")
    assert site.contents("../private") == {"pay.csv": b"private"}
    assert not (site.root.parent / "private" / "x").exists()


@on_disks
def test_a_pipe_is_not_a_file(site):
    os.mkfifo(site.root / "pipe.csv")
    site.put("a.csv")
    assert set(listed(site.open())) == {"a.csv"}


@on_disks
def test_a_name_that_is_not_utf8_is_listed_fetched_and_moved(site):
    name = os.fsdecode(b"d\xe9c/caf\xe9.csv")
    site.put(name, b"latin")
    source, spelled = site.open(), "d\ufffdE9c/caf\ufffdE9.csv"
    assert fetched(source, spelled) == b"latin"
    assert source.move(listed(source)[spelled], "old") == f"old/{spelled}"
    assert site.contents() == {f"old/{name}": b"latin"}


@on_disks
def test_a_root_that_goes_away_is_not_taken_for_a_vanished_file(site):
    site.put("a.csv")
    source = site.open()
    entry = listed(source)["a.csv"]
    shutil.rmtree(site.root)
    with pytest.raises(SourceError, match="does not exist"):
        source.fetch(entry, io.BytesIO())


@on_disks
def test_a_file_in_the_place_of_the_archive_stops_the_move(site):
    site.put("a.csv", b"a")
    site.put("archive", b"in the way")
    source = site.open()
    with pytest.raises(SourceError, match="archive"):
        source.move(listed(source)["a.csv"], "archive")
    assert site.contents() == {"a.csv": b"a", "archive": b"in the way"}


@given(st.lists(st.sampled_from(["\ufffd", "E9", "u", "002F", "/", "\0", "\udce9", "\ud800", "é"])))
def test_every_name_has_a_valid_spelling_of_its_own(parts):
    name = "".join(parts)
    spelled = spell(name)
    assert not {*spelled.encode()} & {*b"/\0"}
    assert unspell(spelled) == name
