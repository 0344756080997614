"""Changed settings reprocess what they affect, and types hold across runs."""

import json
from decimal import Decimal

import psutil
import pytest

from fileloop_assets.errors import TargetError
from fileloop_assets.loop import batches, sync
from fileloop_assets.loop.workers import Workers
from fileloop_assets_tests.site import Site, stock


def test_a_rename_reprocesses_and_drops_the_old_column(site):
    site.put("a.csv", stock(nut=1))
    site.run()
    site.configure(columns={"rename": {"qty": "count", "item": "part"}})
    site.run()
    assert site.types() == {"part": "VARCHAR", "count": "BIGINT"}
    assert site.rows("part, count") == [("nut", 1)]


def test_an_override_reprocesses_only_its_files(site):
    site.put("a.csv", stock(nut=1))
    site.put("b.csv", stock(pin=2))
    site.run()
    site.configure(overrides=[{"match": "b*", "read": {"null_values": ["2"]}}])
    assert list(site.run().staged) == [("b.csv", 1)]
    assert site.rows() == [("nut", 1), ("pin", None)]


def test_settings_that_shape_nothing_reprocess_nothing(site):
    site.put("a.csv", stock(nut=1))
    site.run()
    site.configure({"recursive": True}, keep_days=3, limits={"file_mb": 9})
    assert site.run().staged == {}


def test_a_file_that_new_settings_refuse_keeps_its_rows(site):
    site.put("a.csv", stock(nut=1))
    site.run()
    site.configure(columns={"required": ["price"]})
    site.run()
    assert (site.rows(), site.states()) == ([("nut", 1)], {"a.csv": "failed"})
    site.configure()
    site.run()
    assert site.states() == {"a.csv": "loaded"}


def test_a_later_decimal_widens_and_a_later_word_is_refused(site):
    site.put("a.csv", stock(nut=1))
    site.run()
    site.put("b.csv", stock(pin=2.5))
    site.put("c.csv", stock(cog="tbd"))
    site.run()
    assert site.rows() == [("nut", 1.0), ("pin", 2.5)]
    assert all(word in site.status()["c.csv"].reason for word in ("qty", "tbd", "row 2"))
    site.configure(columns={"drop": ["notes"]})
    site.run()
    assert (site.types()["qty"], site.states()["c.csv"]) == ("DOUBLE", "failed")


def test_widening_never_rounds_a_stored_value(site):
    site.put("a.csv", stock(nut=731904826551203987))
    site.run()
    site.put("b.csv", stock(pin=2.5))
    site.run()
    assert (site.rows(), site.states()["b.csv"]) == ([("nut", 731904826551203987)], "failed")


def test_an_empty_column_takes_its_type_when_values_come(site):
    site.put("a.csv", stock(nut="n/a", cog=""))
    site.run()
    site.put("b.csv", stock(pin=2))
    site.run()
    assert site.rows() == [("cog", None), ("nut", None), ("pin", 2)]


def test_naming_the_stray_word_gives_the_column_its_type(site):
    site.put("a.csv", stock(nut="1.10", cog="tbd"))
    site.run()
    assert site.rows() == [("cog", "tbd"), ("nut", "1.10")]
    site.configure(read={"null_values": ["tbd"]})
    site.run()
    assert site.rows() == [("cog", None), ("nut", 1.1)]


def test_changing_a_declared_type_retypes_the_table(site):
    site.put("a.csv", stock(nut="1.10"))
    site.run()
    for kind, value in [("decimal(9,2)", Decimal("1.10")), ("text", "1.10"), ("double", 1.1)]:
        site.configure(columns={"types": {"qty": kind}})
        site.run()
        assert site.rows() == [("nut", value)]


def test_an_edit_to_the_transform_reprocesses(site):
    site.configure(transform="steps:scale")
    site.put("a.csv", stock(nut=2))
    for factor in (10, 20):
        code = f"def scale(frame):\n    return frame.with_columns(frame['qty'] * {factor})\n"
        (site.folder / "steps.py").write_text(code)
        site.run()
        assert site.rows() == [("nut", 2 * factor)]


@pytest.mark.parametrize(("answer", "rows"), [("keep", ["nut", "old"]), ("replace", ["nut"])])
def test_a_table_with_rows_of_its_own_stops_the_first_load_until_told(site, answer, rows):
    site.sql("CREATE TABLE sales AS SELECT 'old' AS item, 9::INTEGER AS qty")
    site.put("a.csv", stock(nut=1))
    with pytest.raises(TargetError, match="existing_rows"):
        site.run()
    site.configure({"include": "*.xlsx"}, target={"existing_rows": answer})
    site.put("bad.xlsx", "")
    site.run()
    assert site.rows() == [("old", 9)]
    site.configure(target={"existing_rows": answer})
    site.run()
    site.run(rebuild=True)
    assert ([row[0] for row in site.rows()], site.types()["qty"]) == (rows, "INTEGER")


def test_a_value_that_the_database_rejects_fails_its_file_alone(site):
    site.sql("CREATE TABLE sales (item VARCHAR, qty SMALLINT)")
    site.put("a.csv", stock(nut=1))
    site.put("b.csv", stock(pin=70_000))
    site.run()
    assert (site.rows(), site.states()["b.csv"]) == ([("nut", 1)], "failed")


def test_workers_end_before_a_large_commit_and_start_again_for_more_files(site, monkeypatch):
    site.sql("CREATE TABLE sales (item VARCHAR, qty SMALLINT)")
    site.put("a.csv", stock(nut=1))
    site.put("b.csv", stock(pin=70_000))
    alive, publish = [], sync.publish

    def watched(*arguments):
        alive.append(len(set(psutil.Process().children()) - others))
        return publish(*arguments)

    monkeypatch.setattr(batches, "_LARGE_LOAD", 0)
    monkeypatch.setattr(sync, "publish", watched)
    others = set(psutil.Process().children())
    with Workers() as site.workers:
        site.run()
        site.put("b.csv", stock(pin=2))
        site.run()
    assert alive == [0, 0, 0]
    assert site.rows() == [("nut", 1), ("pin", 2)]


def test_two_pipelines_cannot_trample_one_table(site, tmp_path):
    site.put("a.csv", stock(nut=1))
    site.run()
    other = Site(tmp_path / "other", site.workers)
    other.configure(target={"url": f"duckdb:///{site.database}"})
    other.put("a.csv", stock(pin=2))
    with pytest.raises(TargetError, match="--take-over"):
        other.run()
    assert site.rows() == [("nut", 1)]
    other.run(take_over=True)
    assert site.rows() == [("pin", 2)]


def test_a_project_that_moves_with_its_state_carries_on(site, tmp_path):
    site.put("a.csv", stock(nut=1))
    site.run()
    moved = Site(tmp_path / "moved", site.workers)
    for name in (".fileloop", "warehouse.duckdb", "inbox/a.csv"):
        (site.folder / name).rename(moved.folder / name)
    assert moved.run().staged == {}
    assert json.loads(moved.sql("SELECT details FROM sales_files")[0][0])["state"] == "loaded"
