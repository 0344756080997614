"""The table is always right: exactly once, corrections, bad files, and lost state."""

import os
import shutil
import threading
import time

import pytest

from fileloop_assets.errors import SourceError, TargetError
from fileloop_assets_tests.site import PIVOT, stock

RAGGED = "item,qty\nnut,1\nbolt,2,500\n"


def test_files_that_repeat_their_keys_are_pivoted_each_on_its_own(site):
    site.configure(pivot=PIVOT, columns={"from_path": r"(?P<month>m\d)"})
    site.put("m1.csv", "shop,metric,value\nnorth,Revenue,10\nnorth,Cost,4\n")
    site.put("m2.csv", "shop,metric,value\nnorth,revenue,12\nnorth,Returns,1\n")
    site.run()
    assert site.rows("_file, month, shop, revenue, cost, returns") == [
        ("m1.csv", "m1", "north", 10, 4, None),
        ("m2.csv", "m2", "north", 12, None, 1),
    ]


def test_a_second_run_changes_nothing(site):
    site.put("a.csv", stock(nut=1))
    site.run()
    before = site.database.read_bytes()
    report = site.run()
    assert (report.staged, site.due().files) == ({}, {})
    assert site.database.read_bytes() == before


def test_only_the_new_file_is_fetched_and_shaped(site):
    for number in range(20):
        site.put(f"{number}.csv", stock(nut=number))
    site.run()
    for path in site.kept():
        path.unlink()
    site.put("new.csv", stock(pin=1))
    assert list(site.run().staged) == [("new.csv", 1)]
    assert len(site.kept()) == 1


def test_a_correction_replaces_its_rows_even_at_the_same_size_and_time(site):
    site.put("a.csv", stock(nut=1), modified=1000)
    site.put("b.csv", stock(pin=5))
    site.run()
    site.put("a.csv", stock(nut=2), modified=1000)
    assert site.run().published.replaced == {"a.csv": 1}
    assert site.rows() == [("nut", 2), ("pin", 5)]
    assert site.sql("SELECT file, version, state, rows FROM sales_files ORDER BY ALL") == [
        ("a.csv", 1, "replaced", 1),
        ("a.csv", 2, "loaded", 1),
        ("b.csv", 1, "loaded", 1),
    ]


def test_a_touched_file_is_not_a_new_version(site):
    path = site.put("a.csv", stock(nut=1))
    site.run()
    os.utime(path, (5000, 5000))
    assert site.run().staged == {}
    assert site.history() == [("a.csv", 1, "loaded")]


def test_a_renamed_file_is_not_loaded_twice(site):
    path = site.put("a.csv", stock(nut=1))
    site.run()
    path.rename(site.inbox / "b.csv")
    site.run()
    assert site.rows("_file, item") == [("b.csv", "nut")]
    assert site.status()["a.csv"].reason == "Moved to b.csv."


def test_a_rename_is_seen_as_one_although_the_new_name_must_settle(site):
    path = site.put("a.csv", stock(nut=1))
    site.run()
    site.configure({"settle_seconds": 0.5})
    path.rename(site.inbox / "b.csv")
    site.run(wait_to_settle=False)
    site.run()
    assert site.rows("_file") == [("b.csv",)]


def test_a_rename_to_a_name_that_is_refused_keeps_the_rows_until_it_is_mended(site):
    site.configure(columns={"from_path": r"(?P<month>m\d)"})
    site.put("m1.csv", stock(nut=1))
    site.run()
    (site.inbox / "m1.csv").rename(site.inbox / "oops.csv")
    site.run()
    assert site.rows("_file") == [("m1.csv",)]
    (site.inbox / "oops.csv").rename(site.inbox / "m2.csv")
    site.run()
    assert site.rows("_file, month") == [("m2.csv", "m2")]
    assert "failed" not in site.states().values()


def test_two_files_with_the_same_bytes_are_two_files(site):
    site.put("a.csv", stock(nut=1))
    site.run()
    site.put("b.csv", stock(nut=1))
    site.run()
    (site.inbox / "a.csv").unlink()
    site.run()
    site.put("c.csv", stock(nut=1))
    site.run()
    assert site.rows("_file") == [("a.csv",), ("b.csv",), ("c.csv",)]


def test_one_bad_file_stops_only_itself_and_is_not_tried_again(site):
    site.put("bad.csv", RAGGED)
    site.put("good.csv", stock(pin=5))
    site.run()
    assert site.rows() == [("pin", 5)]
    assert site.states() == {"bad.csv": "failed", "good.csv": "loaded"}
    assert "bad.csv" in site.sql("SELECT reason FROM sales_files WHERE state = 'failed'")[0][0]
    assert site.due().files == {}


def test_a_bad_file_is_tried_again_when_the_settings_change(site):
    site.put("a.csv", stock(螺母=1).encode("gbk"))
    site.run()
    assert site.states() == {"a.csv": "failed"}
    site.configure(read={"encoding": "gbk"})
    site.run()
    assert site.rows() == [("螺母", 1)]


def test_a_bad_file_that_is_taken_away_is_no_longer_failed(site):
    path = site.put("bad.csv", RAGGED)
    site.run()
    path.unlink()
    site.run()
    assert site.states() == {"bad.csv": "skipped"}


@pytest.mark.parametrize("correction", [RAGGED, "", "item,qty\n", stock(nut="many")])
def test_a_bad_or_empty_correction_leaves_the_old_rows(site, correction):
    site.put("a.csv", stock(nut=1))
    site.run()
    site.put("a.csv", correction)
    for rebuild in (False, True):
        site.run(rebuild=rebuild)
        assert site.rows() == [("nut", 1)]
    site.database.unlink()
    site.run(rebuild=True)
    assert site.rows() == [("nut", 1)]
    assert (site.status()["a.csv"].state, site.status()["a.csv"].rows) == ("failed", 1)
    site.put("a.csv", stock(nut=3))
    site.run()
    assert (site.rows(), site.states()) == ([("nut", 3)], {"a.csv": "loaded"})


def test_a_late_file_with_an_old_date_is_loaded(site):
    site.put("new.csv", stock(nut=1))
    site.run()
    site.put("old.csv", stock(pin=2), modified=86_400)
    site.run()
    assert site.rows() == [("nut", 1), ("pin", 2)]


def test_a_file_that_leaves_the_folder_keeps_its_rows(site):
    path = site.put("a.csv", stock(nut=1))
    site.run()
    path.unlink()
    site.run()
    assert (site.rows(), site.states()) == ([("nut", 1)], {"a.csv": "loaded"})
    assert site.sql("SELECT in_source FROM sales_files") == [(False,)]


def test_a_file_still_being_written_waits(site):
    site.configure({"settle_seconds": 1})
    path, stop = site.put("slow.csv", stock(nut=0)), threading.Event()
    site.put("whole.csv", stock(pin=1))

    def upload():
        while not stop.wait(0.02):
            with path.open("a") as file:
                file.write("nut,0\n")

    uploader = threading.Thread(target=upload)
    uploader.start()
    try:
        site.run()
        assert site.states() == {"slow.csv": "waiting", "whole.csv": "loaded"}
    finally:
        stop.set()
        uploader.join()
    site.run()
    assert len(site.rows()) == len(path.read_text().splitlines())


def test_patterns_choose_the_files(site):
    site.configure({"include": "S*.csv", "exclude": "*_old*", "recursive": True})
    for name in ["s1.CSV", "sub/s2.csv", "s_old.csv", "x.csv", ".s3.csv", ".git/s4.csv"]:
        site.put(name, stock(nut=1))
    site.run()
    assert site.rows("_file") == [("s1.CSV",), ("sub/s2.csv",)]


@pytest.mark.parametrize("loss", ["database", "DROP TABLE sales", "DELETE FROM sales"])
def test_a_lost_table_is_refilled_from_the_kept_files_with_its_types(site, loss):
    site.put("a.csv", stock(nut=1.5))
    site.run()
    site.put("a.csv", stock(nut=2))
    site.run()
    (site.inbox / "a.csv").unlink()
    site.database.unlink() if loss == "database" else site.sql(loss)
    assert site.states() == {"a.csv": "waiting"}
    site.run()
    assert (site.rows(), site.types()["qty"]) == ([("nut", 2)], "DOUBLE")
    assert site.sql("SELECT state FROM sales_files ORDER BY version") == [
        ("replaced",),
        ("loaded",),
    ]


def test_a_deleted_state_folder_doubles_nothing_and_forgets_nothing(site):
    for name in "abcd":
        site.put(f"{name}.csv", stock(**{name: 1}))
    site.run()
    site.retract("d.csv")
    shutil.rmtree(site.state)
    (site.inbox / "a.csv").unlink()
    site.put("b.csv", stock(b=2))
    assert list(site.run().staged) == [("b.csv", 2)]
    assert site.rows() == [("a", 1), ("b", 2), ("c", 1)]


@pytest.mark.parametrize("old", ["warehouse.duckdb", ".fileloop/ledger.sqlite"])
def test_an_old_backup_of_either_side_is_brought_up_to_date(site, old):
    site.put("a.csv", stock(nut=1))
    site.run()
    backup = (site.folder / old).read_bytes()
    site.put("a.csv", stock(nut=2))
    site.put("b.csv", stock(pin=3))
    site.run()
    (site.folder / old).write_bytes(backup)
    site.run()
    assert site.rows() == [("nut", 2), ("pin", 3)]
    assert site.history() == [
        ("a.csv", 1, "replaced"),
        ("a.csv", 2, "loaded"),
        ("b.csv", 1, "loaded"),
    ]


def test_a_rebuild_never_drops_rows_whose_bytes_are_gone(site):
    site.put("a.csv", stock(nut=1))
    site.put("b.csv", stock(pin=2))
    site.run()
    (site.inbox / "a.csv").unlink()
    shutil.rmtree(site.state / "kept")
    site.sql("UPDATE sales SET qty = 9 WHERE item = 'pin'")
    site.run(rebuild=True)
    assert site.rows() == [("nut", 1), ("pin", 2)]
    site.configure(columns={"types": {"qty": "text"}})
    site.run()
    assert site.rows() == [("nut", "1"), ("pin", "2")]
    assert "no longer to be had" in site.status()["a.csv"].reason
    assert site.due().files == {}


def test_a_damaged_kept_file_is_fetched_again_or_named(site):
    site.put("a.csv", stock(nut=1))
    site.put("b.csv", stock(pin=2))
    site.run()
    (site.inbox / "b.csv").unlink()
    for path in site.kept():
        path.write_text(stock(rust=6))
    site.database.unlink()
    site.run()
    assert site.rows() == [("nut", 1)]
    assert "damaged" in site.status()["b.csv"].reason
    site.put("b.csv", stock(pin=2))
    site.run()
    assert site.rows() == [("nut", 1), ("pin", 2)]


def test_superseded_versions_are_pruned_after_keep_days(site, monkeypatch):
    site.put("a.csv", stock(nut=1))
    site.put("twin.csv", stock(nut=2))
    site.run()
    for qty in (2, 3):
        site.put("a.csv", stock(nut=qty))
        site.run()
    assert len(site.kept()) == 3
    later = time.time() + 91 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    site.due()
    assert sorted(path.read_text() for path in site.kept()) == [stock(nut=2), stock(nut=3)]
    assert not any((site.state / "staged" / "sales").iterdir())


def test_a_viewer_that_holds_the_database_gives_a_wait_then_a_message(site):
    site.put("a.csv", stock(nut=1))
    site.run()
    site.put("b.csv", stock(pin=2))
    site.configure(target={"wait_seconds": 0.3})
    with site.viewer(read_only=True) as viewer:
        with pytest.raises(TargetError, match=r"warehouse\.duckdb") as caught:
            site.run()
        assert caught.value.retryable
        site.configure()
        threading.Timer(0.5, viewer.stdin.close).start()
        site.run()
    assert site.rows() == [("nut", 1), ("pin", 2)]


def test_a_missing_source_folder_is_an_error(site):
    site.inbox.rmdir()
    with pytest.raises(SourceError, match="inbox"):
        site.run()


def test_a_dry_run_writes_nothing(site):
    site.put("a.csv", stock(nut=1))
    assert site.run(dry=True).published.added == {"a.csv": 1}
    assert sorted(path.name for path in site.folder.iterdir()) == ["fileloop.yaml", "inbox"]
    site.run()
    site.put("a.csv", stock(nut=1.5))
    before = {path: path.read_bytes() for path in site.folder.rglob("*") if path.is_file()}
    report = site.run(dry=True)
    assert report.published.replaced == {"a.csv": 1}
    assert "qty" in report.notes[0]
    assert {path: path.read_bytes() for path in site.folder.rglob("*") if path.is_file()} == before
