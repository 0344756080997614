"""Delivery rules: control files, latest only, archives, mirrors, resends and restores."""

import hashlib
import http.server
import itertools
import json
import shutil
import threading
import time

import pytest

from fileloop_assets.errors import SettingsError, SourceError
from fileloop_assets.loop import tidy
from fileloop_assets.loop.expect import not_sent
from fileloop_assets_tests.site import stock

RAGGED = "item,qty\nnut,1\nbolt,2,500\n"
CONTROL = {"control_file": "{stem}.ctrl"}
ARCHIVE = {"after_load": "archive", "on_change": "replace", "recursive": True}
BRANCHES = {"from_path": r"(?P<branch>[a-z]+)_(?P<month>m\d)"}


def files_in(folder):
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


def test_a_file_waits_for_its_companion(site):
    site.configure({"control_file": "{stem}.txt"})
    site.put("a.csv", stock(nut=1))
    site.run()
    assert site.states() == {"a.csv": "waiting"}
    assert "a.txt" in site.sql("SELECT reason FROM sales_files")[0][0]
    site.put("A.TXT", "")
    site.run()
    assert site.states() == {"a.csv": "loaded"}
    assert site.sql("SELECT version, state FROM sales_files") == [(1, "loaded")]


DATA = stock(nut="1200.10", pin="0.20")


@pytest.mark.parametrize(
    ("key", "right"),
    [
        ("rows", "2"),
        ("BYTES ", str(len(DATA))),
        ("sha256", hashlib.sha256(DATA.encode()).hexdigest().upper()),
        ("md5", hashlib.md5(DATA.encode()).hexdigest()),
        ("sum.Qty", "1,200.3"),
    ],
)
def test_a_wrong_figure_fails_the_file_until_the_companion_is_mended(site, key, right):
    site.configure(CONTROL)
    site.put("a.csv", DATA)
    site.put("a.ctrl", f"sender=north\r\n{key}=77\r\n")
    site.run()
    row = site.status()["a.csv"]
    assert row.state == "failed"
    assert "77" in row.reason
    assert right.lower().replace(",", "") in row.reason
    site.put("a.ctrl", f"{key}= {right}\n")
    site.run()
    assert site.states() == {"a.csv": "loaded"}


def test_mending_the_data_file_retries_it_too(site):
    site.configure({**CONTROL, "control_patterns": {"rows": r"Records: (\d+)"}})
    site.put("a.csv", stock(nut=1))
    site.put("a.ctrl", "Records: 002")
    site.run()
    assert site.states() == {"a.csv": "failed"}
    site.put("a.csv", stock(nut=1, pin=2))
    site.run()
    assert site.rows() == [("nut", 1), ("pin", 2)]


def test_a_trailer_line_is_verified_and_not_loaded(site):
    patterns = {"rows": r"END,(\d+)", "sum.qty": r"END,\d+,(\d+)"}
    site.configure({"control_patterns": patterns}, read={"trailer": "^END"})
    site.put("good.csv", stock(nut=1, pin=2) + "END,2,3\n")
    site.put("short.csv", stock(nut=1) + "END,2,3\n")
    site.put("cut.csv", stock(nut=1))
    site.run()
    assert site.states() == {"good.csv": "loaded", "short.csv": "failed", "cut.csv": "failed"}
    assert site.rows() == [("nut", 1), ("pin", 2)]


def test_one_marker_serves_a_folder_and_leaves_with_its_last_file(site):
    site.configure({**ARCHIVE, "control_file": "_SUCCESS"})
    for name in ("mon/a.csv", "mon/b.csv", "tue/c.csv"):
        site.put(name, stock(nut=1))
    site.put("mon/_SUCCESS", "")
    site.run()
    assert site.rows("_file") == [("mon/a.csv",), ("mon/b.csv",)]
    archived = ["archive/mon/_SUCCESS", "archive/mon/a.csv", "archive/mon/b.csv"]
    assert files_in(site.inbox) == [*archived, "tue/c.csv"]


def test_a_file_that_waits_too_long_for_its_companion_fails(site, monkeypatch):
    site.configure(CONTROL)
    site.put("a.csv", stock(nut=1))
    site.run()
    later = time.time() + 25 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    site.run()
    assert site.states() == {"a.csv": "failed"}
    site.retract("a.csv")
    assert site.states() == {"a.csv": "retracted"}


def test_latest_holds_the_newest_file_alone(site):
    site.configure({"select": "latest"})
    site.put("z.csv", stock(old=1), modified=1000)
    site.put("a.csv", stock(new=2), modified=2000)
    site.run()
    assert (site.rows(), len(site.kept())) == ([("new", 2)], 1)
    site.put("b.csv", RAGGED, modified=3000)
    site.run()
    assert (site.rows(), site.states()["b.csv"]) == ([("new", 2)], "failed")
    site.put("c.csv", stock(newest=3), modified=4000)
    site.run()
    assert site.rows() == [("newest", 3)]
    skipped = [("a.csv",), ("b.csv",), ("z.csv",)]
    assert site.sql("SELECT file FROM sales_files WHERE state = 'skipped' ORDER BY 1") == skipped
    assert site.due().files == {}


def test_latest_by_name_with_append_keeps_the_earlier_ones(site):
    site.configure({"select": "latest", "latest_by": "name", "on_change": "append"})
    site.put("1.csv", stock(a=1), modified=3000)
    site.put("2.csv", stock(b=2), modified=2000)
    site.run()
    site.put("3.csv", stock(c=3), modified=1000)
    site.run()
    assert site.rows() == [("b", 2), ("c", 3)]


def test_archiving_the_latest_file_does_not_promote_an_older_one(site):
    site.configure({**ARCHIVE, "select": "latest"})
    site.put("old.csv", stock(old=1), modified=1000)
    site.put("new.csv", stock(new=2), modified=2000)
    site.run()
    site.run()
    assert (site.rows(), files_in(site.inbox)) == ([("new", 2)], ["archive/new.csv", "old.csv"])


def test_the_archive_takes_companions_never_overwrites_and_is_never_scanned(site):
    site.configure({**ARCHIVE, **CONTROL})
    for qty in (1, 2):
        site.put("a.csv", stock(nut=qty))
        site.put("a.ctrl", "rows=1")
        assert site.run().cleared == {"a.csv": "archived"}
    site.run()
    assert site.rows() == [("nut", 2)]
    assert len(files_in(site.inbox / "archive")) == len(files_in(site.inbox)) == 4
    assert site.sql("SELECT DISTINCT in_source FROM sales_files") == [(False,)]


def test_with_append_every_delivery_stays_and_can_be_told_apart(site):
    site.configure({"after_load": "delete", "on_change": "append"})
    for day, qty in enumerate((1, 2, 2, 1)):
        site.put("a.csv", stock(nut=qty), modified=day * 86_400)
        site.run()
        assert files_in(site.inbox) == []
        assert ("not loaded twice" in (site.status()["a.csv"].reason or "")) == (day == 2)
    expected = [(1, 1), (2, 2), (3, 1)]
    assert site.rows("_version, qty") == expected
    site.database.unlink()
    site.run()
    assert site.rows("_version, qty") == expected


def test_a_file_that_changes_between_commit_and_archive_is_left_for_the_next_run(site, monkeypatch):
    site.configure({"after_load": "delete", "on_change": "replace"})
    site.put("a.csv", stock(nut=1))
    prune = tidy.prune
    with monkeypatch.context() as patch:
        patch.setattr(tidy, "prune", lambda loop: (site.put("a.csv", stock(nut=22)), prune(loop)))
        site.run()
    assert files_in(site.inbox) == ["a.csv"]
    site.run()
    assert (site.rows(), files_in(site.inbox)) == ([("nut", 22)], [])


def test_a_crash_between_commit_and_archive_is_finished_by_the_next_run(site, monkeypatch):
    site.configure({**ARCHIVE, **CONTROL})
    site.put("a.csv", stock(nut=1))
    companion = site.put("a.ctrl", "")

    def crash(*_):
        companion.unlink()
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(tidy, "_take", crash)
        site.run()
    site.run()
    assert (site.rows(), files_in(site.inbox)) == ([("nut", 1)], ["archive/a.csv"])


def test_a_failed_file_goes_to_quarantine_with_its_reason(site):
    site.configure({"quarantine_dir": "bad", "recursive": True, "on_missing": "retract"})
    site.put("a.csv", stock(nut=1))
    site.put("b.csv", stock(pin=1))
    site.run()
    site.put("a.csv", RAGGED)
    site.run()
    site.run()
    assert files_in(site.inbox) == ["b.csv", "bad/a.csv", "bad/a.csv.reason.txt"]
    assert (site.inbox / "bad/a.csv.reason.txt").read_text().strip() in site.status()[
        "a.csv"
    ].reason
    assert (site.rows(), site.states()["a.csv"]) == ([("nut", 1), ("pin", 1)], "failed")


def test_a_mirror_follows_the_folder_but_not_into_sudden_emptiness(site):
    site.configure({"on_missing": "retract"})
    path = site.put("a.csv", stock(nut=1))
    site.put("b.csv", stock(pin=2))
    site.run()
    path.unlink()
    site.run()
    assert (site.rows(), site.states()["a.csv"]) == ([("pin", 2)], "retracted")
    site.put("a.csv", stock(nut=1))
    site.run()
    shutil.rmtree(site.inbox)
    for _ in range(2):
        with pytest.raises(SourceError):
            site.run()
        site.inbox.mkdir(exist_ok=True)
    assert site.rows() == [("nut", 1), ("pin", 2)]


def test_a_retracted_file_stays_out_until_it_changes_or_is_asked_for(site):
    site.put("a.csv", stock(nut=1))
    site.run()
    site.retract("a.csv")
    site.put("a.csv", stock(nut=1))
    site.run(rebuild=True, rehash=True)
    assert (site.rows(), site.states()) == ([], {"a.csv": "retracted"})
    site.run(files={"a.csv"}, again=True)
    assert site.rows() == [("nut", 1)]
    site.retract("a.csv")
    site.put("a.csv", stock(nut=2))
    site.run()
    assert site.rows() == [("nut", 2)]


def test_a_shrunken_correction_warns_and_restore_undoes_it_for_good(site):
    site.put("a.csv", stock(a=1, b=2, c=3))
    site.run()
    site.put("a.csv", stock(a=9))
    site.run()
    assert 'fileloop restore "a.csv" --version 1' in site.status()["a.csv"].reason
    site.restore("a.csv", 1)
    site.run(rehash=True)
    shutil.rmtree(site.state)
    site.run()
    assert site.rows() == [("a", 1), ("b", 2), ("c", 3)]
    with pytest.raises(SettingsError, match="1, 2, 3"):
        site.restore("a.csv", 7)


@pytest.mark.parametrize(
    ("rule", "text", "rows"), [("refuse", stock(a=9), 3), ("allow", stock(), 0)]
)
def test_on_shrink_can_refuse_or_allow(site, rule, text, rows):
    site.configure({"on_shrink": rule})
    site.put("a.csv", stock(a=1, b=2, c=3))
    site.run()
    site.put("a.csv", text)
    site.run()
    assert len(site.rows()) == rows


@pytest.mark.parametrize("order", list(itertools.permutations([1, 2, 3])))
def test_the_resend_modified_last_holds_the_rows_whatever_the_order(site, order):
    site.configure({"replace_by": ["branch", "month"]}, columns=BRANCHES)
    site.put("york_m1.csv", stock(pin=0))
    for number in order:
        site.put(f"leeds_m1_v{number}.csv", stock(nut=number), modified=number * 1000)
        site.run()
    assert site.rows() == [("nut", 3), ("pin", 0)]
    assert list(site.states().values()) == ["skipped", "skipped", "loaded", "loaded"]
    assert site.due().files == {}
    site.retract("leeds_m1_v3.csv")
    assert site.rows() == [("nut", 2), ("pin", 0)]


def test_the_newest_file_wins_a_key_and_retracting_it_brings_back_the_runner_up(site):
    site.configure(target={"key": ["item"]})
    site.put("new.csv", stock(nut=2), modified=2000)
    site.run()
    site.put("old.csv", stock(nut=1, pin=1), modified=1000)
    site.run()
    assert site.rows() == [("nut", 2), ("pin", 1)]
    site.retract("new.csv")
    assert site.rows() == [("nut", 1), ("pin", 1)]


def test_who_has_not_sent_is_named_for_each_period(site):
    expect = {"values": {"branch": ["Leeds", "York"]}, "per": ["month"]}
    site.configure(columns=BRANCHES, expect=expect)
    for name in ("leeds_m1.csv", "york_m1.csv", "york_m2.csv"):
        site.put(name, stock(nut=1))
    site.run()
    with site.loop(dry=True) as loop:
        assert not_sent(loop) == [{"month": "m2", "branch": "Leeds"}]


def test_a_file_over_the_size_limit_is_refused_without_being_fetched(site):
    site.configure(limits={"file_mb": 0.00001})
    site.put("a.csv", stock(nut=1))
    site.run()
    assert "limits.file_mb" in site.status()["a.csv"].reason
    assert not (site.state / "kept" / "sales").exists()


def test_a_merged_file_inside_the_source_is_never_read_back(site):
    site.configure(target={"url": "inbox/merged.csv"})
    site.put("b.csv", stock(pin=2))
    site.run()
    site.put("a.csv", stock(nut=1))
    site.run()
    merged = site.inbox / "merged.csv"
    merged.unlink()
    site.run()
    assert merged.read_text().splitlines() == ["item,qty,_file", "nut,1,a.csv", "pin,2,b.csv"]


def test_the_webhook_hears_of_a_failed_file_once_even_if_it_was_down(site):
    heard, codes = [], [500, 200, 200]

    class Hook(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(codes.pop(0))
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        site.configure(webhook=f"http://127.0.0.1:{server.server_port}/s3cret")
        site.put("bad.csv", RAGGED)
        try:
            warnings = [warning for _ in range(3) for warning in site.run().warnings]
        finally:
            server.shutdown()
    assert "500" in warnings[0]
    assert "s3cret" not in warnings[0]
    assert [[one["file"] for one in body["failed"]] for body in heard] == [["bad.csv"]] * 2
