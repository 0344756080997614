"""Runs as the UI and backfills make them, on a stock instance and on fileloop's own."""

import time
from contextlib import contextmanager
from datetime import UTC, datetime

import dagster as dg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fileloop_assets.errors import SettingsError
from fileloop_assets.orchestration import assets as assets_module
from fileloop_assets.orchestration.build import build_definitions
from fileloop_assets.orchestration.home import dagster_environment
from fileloop_assets.orchestration.keys import file_of, partition_key
from fileloop_assets.settings.load import load_project
from fileloop_assets_tests.orchestration.instances import PIVOTED, RAW, SUMMARY, colours, metadata
from fileloop_assets_tests.site import PIVOT, stock

GOOD = "shop,metric,value\nnorth,cost,1\n"
REPEATED = GOOD + "north,cost,2\n"


@pytest.fixture(autouse=True)
def shared_workers(monkeypatch, workers):
    monkeypatch.setattr(assets_module, "Workers", contextmanager(lambda _most: (yield workers)))


@pytest.fixture
def instance(request, site, monkeypatch):
    if getattr(request, "param", "own") == "own":
        home = dagster_environment(load_project(site.config))["DAGSTER_HOME"]
    else:
        home = site.folder / "home"
        home.mkdir()
        (home / "dagster.yaml").write_text("telemetry: {enabled: false}")
    monkeypatch.setenv("DAGSTER_HOME", str(home))
    with dg.DagsterInstance.get() as opened:
        yield opened


on_both = pytest.mark.parametrize("instance", ["own", "stock"], indirect=True)


def materialize(site, instance, selection=None, first=None, last=None, run_config=None):
    job = build_definitions(site.config).resolve_job_def("sales_job")
    ends = {"start": first, "end": last or first} if first else {}
    return job.execute_in_process(
        instance=instance,
        asset_selection=selection,
        run_config=run_config,
        tags={f"dagster/asset_partition_range_{end}": key for end, key in ends.items()},
        raise_on_error=False,
    )


def failure(result):
    return result.get_step_failure_events()[0].step_failure_data.error.message


def tick(site, instance, cursor=None):
    definitions = build_definitions(site.config)
    context = dg.build_sensor_context(instance=instance, cursor=cursor, definitions=definitions)
    return definitions.resolve_sensor_def("sales_sensor").evaluate_tick(context)


@on_both
def test_each_partition_has_its_own_colour_and_metadata(site, instance):
    site.configure({"control_file": "{stem}.ok"}, pivot=PIVOT)
    files = {"a, [1].csv": GOOD, "b.csv": REPEATED, "c.csv": b"\xff\xfe\x00", "d.csv": GOOD}
    for name, text in files.items():
        site.put(name, text)
        if name != "d.csv":
            site.put(name.replace(".csv", ".ok"), "")
    result = materialize(site, instance)
    assert "rows 2 and 3" in failure(result)
    assert list(colours(instance, RAW).values()) == ["green", "green", "red", "grey"]
    assert list(colours(instance, PIVOTED).values()) == ["green", "red", "red", "grey"]
    key = partition_key("a, [1].csv")
    assert metadata(instance, RAW, key)["path"] == str(site.inbox / "a, [1].csv")
    assert metadata(instance, PIVOTED, key)["columns"] == "shop, cost"
    summary = metadata(instance, SUMMARY)
    assert (summary["dagster/row_count"], summary["files_not_loaded"]) == (1, 3)
    assert "d.ok" in summary["not_loaded"]
    site.put("b.csv", GOOD)
    assert materialize(site, instance).success
    assert list(colours(instance, PIVOTED).values()) == ["green", "green", "red", "grey"]
    site.put("b.csv", REPEATED)
    materialize(site, instance)
    assert colours(instance, PIVOTED)["b.csv"] == "red"


@on_both
def test_each_asset_can_be_materialized_alone(site, instance):
    site.put("a.csv", stock(nut=1))
    site.put("b.csv", stock(pin=2))
    instance.add_dynamic_partitions("sales_files", ["a.csv", "b.csv"])
    assert materialize(site, instance, [RAW], "a.csv").success
    assert materialize(site, instance, [SUMMARY]).success
    assert metadata(instance, SUMMARY)["dagster/row_count"] == 0
    site.put("a.csv", stock(nut=9))
    assert materialize(site, instance, [PIVOTED], "a.csv").success
    assert colours(instance, PIVOTED) == {"a.csv": "green", "b.csv": "grey"}
    assert site.sql("SELECT count(*) FROM sales_files WHERE state = 'loaded'") == [(0,)]
    assert materialize(site, instance, [SUMMARY]).success
    assert site.rows() == [("nut", 1)]
    assert materialize(site, instance, None, "a.csv").success
    assert site.rows() == [("nut", 9)]


def test_a_range_with_a_bad_file_leaves_work_that_the_sensor_publishes(site, instance):
    site.put("a.csv", stock(nut=1))
    materialize(site, instance)
    site.put("b.csv", stock(cog="many"))
    site.put("c.csv", stock(pin=3))
    instance.add_dynamic_partitions("sales_files", ["b.csv", "c.csv"])
    assert not materialize(site, instance, [RAW, PIVOTED], "a.csv", "c.csv").success
    assert colours(instance, PIVOTED) == {"a.csv": "green", "b.csv": "red", "c.csv": "green"}
    [request] = tick(site, instance).run_requests
    assert materialize(site, instance, run_config=request.run_config).success
    assert site.rows() == [("nut", 1), ("pin", 3)]
    assert tick(site, instance).skip_message == "Nothing new. Files: 2 loaded, 1 failed."


def test_partitions_that_an_outage_turned_red_recover(site, instance):
    site.put("a.csv", stock(nut=1))
    materialize(site, instance)
    site.inbox.rename(site.folder / "away")
    assert "inbox" in failure(materialize(site, instance, None, "a.csv"))
    assert colours(instance, RAW) == {"a.csv": "red"}
    (site.folder / "away").rename(site.inbox)
    assert tick(site, instance).run_requests
    materialize(site, instance)
    assert colours(instance, RAW) == {"a.csv": "green"}


def test_a_new_instance_learns_of_files_that_are_loaded_already(site, instance):
    site.put("a.csv", stock(nut=1))
    materialize(site, dg.DagsterInstance.ephemeral())
    assert tick(site, instance).run_requests
    materialize(site, instance)
    assert colours(instance, PIVOTED) == {"a.csv": "green"}


def test_scattered_corrections_take_one_run_and_a_backlog_can_be_split(site, instance):
    for number in range(10):
        site.put(f"{number}.csv", stock(nut=number))
    materialize(site, instance)
    for number in range(0, 10, 2):
        site.put(f"{number}.csv", stock(pin=number))
    assert len(tick(site, instance).run_requests) == 1
    site.configure(batch_files=3)
    first, _ = tick(site, instance).run_requests
    materialize(site, instance, run_config=first.run_config)
    assert site.sql("SELECT qty FROM sales WHERE item = 'pin' ORDER BY 1") == [(0,), (2,), (4,)]


def test_a_lasting_fault_is_retried_with_ever_longer_pauses(site, instance, monkeypatch):
    site.inbox.rmdir()
    start, cursor, asked_at = time.time(), None, []
    for seconds in range(0, 120, 8):
        monkeypatch.setattr(time, "time", lambda now=start + seconds: now)
        result = tick(site, instance, cursor)
        cursor = result.cursor
        asked_at += [seconds] * len(result.run_requests)
        assert result.run_requests or "inbox" in result.skip_message
    assert asked_at == [16, 48, 112]


@pytest.mark.parametrize("name", ["type", "2024", "_"])
def test_any_plain_word_can_name_a_pipeline(site, name):
    site.configure(others={name: {"source": {"url": "inbox"}}})
    assert build_definitions(site.config).resolve_job_def(f"{name}_job").name == f"{name}_job"


def test_a_held_database_alarms_nobody_until_a_file_waits(site, instance):
    site.put("a.csv", stock(nut=1))
    materialize(site, instance)
    with site.viewer(read_only=False):
        assert tick(site, instance).skip_message.startswith("No new files")
        site.put("b.csv", stock(pin=1))
        assert "pause" in tick(site, instance).cursor


def test_the_sensor_waits_for_a_live_run_and_fails_a_dead_one(site, instance):
    site.put("a.csv", stock(nut=1))
    job = build_definitions(site.config).resolve_job_def("sales_job")
    started = dg.DagsterRunStatus.STARTED
    run = instance.create_run_for_job(job, status=started, tags={"fileloop/sales": "working"})
    with site.loop(run_id=run.run_id):
        assert "still at work" in tick(site, instance).skip_message
    assert tick(site, instance).run_requests
    assert instance.get_run_by_id(run.run_id).is_failure


def test_the_checks_say_what_is_wrong(site, instance, monkeypatch):
    site.configure(expect={"every_hours": 1})

    def failed_checks(selection=None):
        checks = materialize(site, instance, selection).get_asset_check_evaluations()
        assert len(checks) == 5
        return {check.check_name for check in checks if not check.passed}

    site.put("a.csv", stock(nut=1))
    assert failed_checks() == set()
    site.put("twin.csv", stock(nut=1))
    site.put("wider.csv", "item,qty,price\npin,1,2\n")
    site.put("bad.csv", "")
    assert failed_checks() == {"no_duplicate_files", "columns_steady", "no_failed_files"}
    site.retract("twin.csv")
    site.retract("bad.csv")
    site.sql("DELETE FROM sales WHERE item = 'pin'")
    assert failed_checks() == {"rows_reconcile"}
    later = time.time() + 7200
    monkeypatch.setattr(time, "time", lambda: later)
    assert tick(site, instance).run_requests
    assert "files_on_time" in failed_checks()
    assert not tick(site, instance).run_requests


def test_users_text_is_not_markdown_and_the_preview_can_be_turned_off(site, instance):
    site.put("a.csv", "item,qty\n![x](http://h/i)|<b>,1\n")
    materialize(site, instance)
    assert r"\!\[x\]\(http\://h/i\)\|\<b\>" in metadata(instance, PIVOTED, "a.csv")["preview"]
    site.configure(preview_rows=0)
    materialize(site, instance, None, "a.csv")
    assert "preview" not in metadata(instance, PIVOTED, "a.csv")


def test_the_code_version_follows_the_settings(site):
    def version(**settings):
        site.configure(**settings)
        return build_definitions(site.config).resolve_assets_def(PIVOTED).specs_by_key[PIVOTED]

    plain = version().code_version
    assert version(keep_days=1).code_version == plain != version(pivot=PIVOT).code_version


def test_a_schedule_can_fall_on_the_last_day_of_each_month(site, instance):
    site.configure(schedule="0 6 L * *", timezone="Asia/Shanghai")
    definitions = build_definitions(site.config)
    schedule = definitions.resolve_schedule_def("sales_schedule")
    from dagster._utils.schedules import schedule_execution_time_iterator

    start = datetime(2028, 2, 1, tzinfo=UTC).timestamp()
    times = schedule_execution_time_iterator(start, schedule.cron_schedule, "Asia/Shanghai")
    assert [f"{next(times):%F %H}" for _ in range(2)] == ["2028-02-29 06", "2028-03-31 06"]
    assert (schedule.execution_timezone, list(definitions.sensors)) == ("Asia/Shanghai", [])
    context = dg.build_schedule_context(instance, repository_def=definitions.get_repository_def())
    [request] = schedule.evaluate_tick(context).run_requests
    site.put("a.csv", stock(nut=1))
    materialize(site, instance, run_config=request.run_config)
    assert site.rows() == [("nut", 1)]


@pytest.mark.parametrize("schedule", ["daily at six", "0 66 * * *"])
def test_a_schedule_that_is_no_cron_is_named(site, schedule):
    site.configure(schedule=schedule)
    with pytest.raises(SettingsError, match=r"pipelines\.sales\.schedule"):
        build_definitions(site.config)


@given(st.text(min_size=1) | st.text("a.~+% ,[]|", min_size=1))
def test_any_name_has_a_safe_key_that_leads_back_to_it(name):
    key = partition_key(name)
    assert file_of(key) == name
    assert not any(mark in key for mark in [*", []|\n", "..."])


def test_a_plain_name_is_its_own_key():
    assert partition_key("2026/销售_01-a.xlsx") == "2026/销售_01-a.xlsx"


def test_the_faster_log_stores_what_the_stock_one_does(site, instance):
    names = ["77310000001.csv", 'a "b", \\u00e9é.csv', "c.csv"]
    for name in names:
        site.put(name, 'item,qty\n"77310000000,",77310000002\n')
    stock_instance = dg.DagsterInstance.ephemeral()
    keys = [partition_key(name) for name in names]

    def stored(by):
        by.add_dynamic_partitions("sales_files", keys)
        assert materialize(site, by, None, keys[0], keys[-1]).success
        tags = by.event_log_storage.get_latest_tags_by_partition(
            PIVOTED, dg.DagsterEventType.ASSET_MATERIALIZATION, ["dagster/data_version"]
        )
        records = [r for key in (RAW, PIVOTED) for r in by.fetch_materializations(key, 9).records]
        return tags, [record.asset_materialization for record in records]

    expected = stored(stock_instance)
    assert (len(expected[0]), len(expected[1])) == (3, 6)
    assert stored(instance) == expected
