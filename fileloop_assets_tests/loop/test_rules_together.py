"""Delivery rules in combination with renames, failures, restores and changed settings."""

import os
import random
import shutil
from contextlib import suppress

import pytest

from fileloop_assets.errors import SettingsError
from fileloop_assets_tests.site import stock

BAD = "item,qty\nnut,1,surplus\n"
APPEND = {"on_change": "append"}
LATEST = {"select": "latest"}


def deliver(site, name, *versions, modified=None):
    for version in versions:
        site.put(name, version if isinstance(version, str) else stock(nut=version), modified)
        site.run()


def rename(site, old, new):
    (site.inbox / old).rename(site.inbox / new)


def quantities(site):
    return [qty for (qty,) in site.rows("qty")]


def test_undoing_a_bad_upload_is_no_new_delivery(site):
    site.configure(APPEND)
    deliver(site, "a.csv", 1, BAD, 1)
    assert (quantities(site), site.states()) == ([1], {"a.csv": "loaded"})


@pytest.mark.parametrize(("rules", "held"), [(APPEND, [1, 2]), ({}, [2])])
def test_retracting_a_failed_correction_dismisses_that_alone(site, rules, held):
    site.configure(rules)
    deliver(site, "a.csv", 1, 2, BAD)
    site.retract("a.csv")
    site.run()
    assert (quantities(site), site.states()) == (held, {"a.csv": "loaded"})
    site.retract("a.csv")
    assert (quantities(site), site.states()) == ([], {"a.csv": "retracted"})


def test_deliveries_are_dropped_only_when_the_settings_say_replace(site):
    site.configure(APPEND)
    deliver(site, "a.csv", 1, 2)
    site.configure()
    with pytest.raises(SettingsError, match="on_change"):
        site.run()
    assert quantities(site) == [1, 2]
    site.configure({"on_change": "replace"})
    site.run()
    assert quantities(site) == [2]


def test_a_rotated_file_is_a_move(site):
    site.configure(APPEND)
    deliver(site, "a.csv", 1, 2)
    rename(site, "a.csv", "old.csv")
    deliver(site, "a.csv", 3)
    assert site.rows("_file, qty") == [("a.csv", 1), ("a.csv", 3), ("old.csv", 2)]
    rename(site, "a.csv", "b.csv")
    site.run()
    assert site.rows("_file, qty") == [("a.csv", 1), ("b.csv", 3), ("old.csv", 2)]


def test_a_rename_is_still_a_move_after_the_new_name_has_waited_too_long(site):
    site.configure({"control_file": "{stem}.ok", "control_wait_hours": 1e-9})
    site.put("a.ok", "")
    deliver(site, "a.csv", 1)
    rename(site, "a.csv", "b.csv")
    site.run()
    site.run()
    assert site.states()["b.csv"] == "failed"
    deliver(site, "b.ok", "")
    assert site.rows("_file") == [("b.csv",)]


def test_a_delivery_cannot_be_restored_twice(site):
    site.configure(APPEND)
    deliver(site, "a.csv", 1)
    site.retract("a.csv")
    site.restore("a.csv", 1)
    with pytest.raises(SettingsError, match="already"):
        site.restore("a.csv", 1)
    assert quantities(site) == [1]


def test_a_restore_outlasts_a_rename(site):
    deliver(site, "a.csv", 1, 999)
    site.restore("a.csv", 1)
    rename(site, "a.csv", "b.csv")
    site.run()
    assert site.rows("_file, qty") == [("b.csv", 1)]


def test_a_mirror_drops_rows_whose_file_was_renamed_and_then_removed(site):
    site.configure({"on_missing": "retract"})
    deliver(site, "stays.csv", 5)
    deliver(site, "a.csv", 1, BAD)
    rename(site, "a.csv", "b.csv")
    site.run()
    assert quantities(site) == [1, 5]
    (site.inbox / "b.csv").unlink()
    site.run()
    assert quantities(site) == [5]


def test_a_folders_marker_is_no_promise_about_one_file(site):
    site.configure({"control_file": "_SUCCESS"})
    site.put("_SUCCESS", "rows=3")
    deliver(site, "a.csv", 1)
    assert site.states() == {"a.csv": "loaded"}


def test_figures_go_with_the_control_file_setting(site):
    site.configure({"control_file": "{stem}.ctrl"})
    site.put("a.ctrl", "rows=5")
    deliver(site, "a.csv", 1)
    site.configure()
    site.run()
    assert quantities(site) == [1]


def test_a_loaded_file_does_not_wait_for_its_companion_again(site):
    site.configure({"control_file": "{stem}.ctrl"})
    companion = site.put("a.ctrl", "")
    deliver(site, "a.csv", 1)
    companion.unlink()
    shutil.rmtree(site.state)
    site.run()
    assert site.states() == {"a.csv": "loaded"}


def test_the_archive_stays_unscanned_when_archiving_is_turned_off(site):
    site.configure({"recursive": True, "after_load": "archive", "on_change": "replace"})
    deliver(site, "a.csv", 1)
    site.configure({"recursive": True})
    site.run()
    assert quantities(site) == [1]


def test_a_bad_newest_file_leaves_a_mirror_as_it_was(site):
    site.configure({**LATEST, "on_missing": "retract"})
    deliver(site, "a.csv", 1)
    (site.inbox / "a.csv").unlink()
    deliver(site, "b.csv", BAD)
    assert quantities(site) == [1]
    deliver(site, "b.csv", 2, modified=1000)
    assert quantities(site) == [2]


def test_a_retracted_newest_file_gives_way_even_after_a_lost_ledger(site):
    site.configure(LATEST)
    site.put("a.csv", stock(nut=1), modified=1000)
    deliver(site, "b.csv", 2, modified=2000)
    site.command("retract", "b.csv")
    assert quantities(site) == [1]
    shutil.rmtree(site.state)
    site.run()
    assert site.states() == {"a.csv": "loaded", "b.csv": "retracted"}


def test_the_latest_files_rows_go_when_a_correction_makes_it_older(site):
    site.configure(LATEST)
    deliver(site, "a.csv", 1, modified=1000)
    deliver(site, "b.csv", 2, modified=2000)
    deliver(site, "b.csv", 3, modified=500)
    assert (quantities(site), site.states()) == ([1], {"a.csv": "loaded", "b.csv": "skipped"})


def test_a_restored_file_outranks_those_before_it_and_none_after(site):
    site.configure(LATEST)
    deliver(site, "a.csv", 1, modified=1000)
    deliver(site, "b.csv", 2, modified=2000)
    site.restore("a.csv", 1)
    site.run()
    assert quantities(site) == [1]
    deliver(site, "c.csv", 3, modified=3000)
    assert quantities(site) == [3]


def test_an_old_copy_of_the_database_catches_up_with_a_correction_and_a_rename(site):
    deliver(site, "a.csv", 1)
    backup = site.database.read_bytes()
    deliver(site, "a.csv", 2)
    rename(site, "a.csv", "b.csv")
    site.run()
    site.database.write_bytes(backup)
    site.run()
    assert site.rows("_file, qty") == [("b.csv", 2)]


def test_a_version_from_before_a_rename_is_restored_under_the_new_name(site):
    deliver(site, "a.csv", 1, 2)
    rename(site, "a.csv", "b.csv")
    site.run()
    site.restore("a.csv", 1)
    assert site.rows("_file, qty") == [("b.csv", 1)]
    site.retract("b.csv")
    rename(site, "b.csv", "c.csv")
    site.run()
    assert quantities(site) == []


def test_an_unreadable_companion_fails_its_file_once(site):
    site.configure({"control_file": "{stem}.ctrl"})
    site.put("a.ctrl", "rows=1".encode("utf-16"))
    deliver(site, "a.csv", 1)
    assert (site.states(), site.due().files) == ({"a.csv": "failed"}, {})
    deliver(site, "a.ctrl", "rows=1")
    assert quantities(site) == [1]


EVENTS = [*["good"] * 3, "bad", "move", "remove", "retract", "restore", "old", "settings"]
RULES = [
    {},
    APPEND,
    LATEST,
    {"on_missing": "retract"},
    {**LATEST, "on_missing": "retract"},
    {"replace_by": ["branch"]},
    {"replace_by": ["branch"], "on_missing": "retract"},
    {**APPEND, "after_load": "archive", "quarantine_dir": "bad"},
    {**LATEST, "after_load": "delete", "on_change": "replace"},
]


@pytest.mark.parametrize("seed", range(int(os.environ.get("FILELOOP_SEEDS", len(RULES)))))
def test_whatever_happens_one_run_leaves_nothing_due_and_no_row_twice(site, seed):
    chance, rules, backup = random.Random(seed), RULES[seed % len(RULES)], None
    columns = {"from_path": "(?P<branch>[a-z])"}
    site.configure(rules, columns=columns)
    deliver(site, "z0.csv", 0, modified=1)
    for serial in range(1, 13):
        name, other = chance.sample(["a1.csv", "a2.csv", "b1.csv"], 2)
        event = chance.choice(EVENTS)
        with suppress(FileNotFoundError, SettingsError):
            if event in ("good", "bad"):
                qty = serial if event == "good" else f"{serial},surplus"
                site.put(name, stock(nut=qty), modified=chance.randrange(100, 9999))
            elif event == "move":
                (site.inbox / name).replace(site.inbox / other)
            elif event == "remove":
                (site.inbox / name).unlink()
            elif event == "retract":
                site.retract(name)
            elif event == "restore":
                site.restore(name, 1)
            elif event == "settings":
                site.configure(rules, columns=columns, read={"null_values": [f"x{serial}"]})
            elif backup:
                site.database.write_bytes(backup)
        site.run()
        backup = backup if backup and chance.random() < 0.7 else site.database.read_bytes()
        counts = dict(site.sql("SELECT _file, count(*) FROM sales GROUP BY 1"))
        assert counts == {file: row.rows for file, row in site.status().items() if row.rows}
        assert site.due().files == {}
        groups = "SELECT count(DISTINCT {}) = count(*) FROM sales"
        once = "branch" if "replace_by" in rules else "1" if "select" in rules else "qty"
        assert site.sql(groups.format(once)) == [(True,)] or (once == "qty" and restored(site))


def restored(site):
    """A restore may rightly bring back bytes that another name has too."""
    return bool(site.sql("FROM sales_files WHERE state = 'loaded' AND details LIKE '%restored%'"))
