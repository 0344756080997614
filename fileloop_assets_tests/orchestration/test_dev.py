"""`fileloop dev`: the real daemon and the real UI, in a browser. The tests share one project."""

import re
import signal
import subprocess
from contextlib import suppress

import dagster as dg
import psutil
import pytest
from playwright.sync_api import expect

from fileloop_assets_tests.orchestration.instances import PIVOTED, colours
from fileloop_assets_tests.servers.browser import browser_page
from fileloop_assets_tests.servers.programs import free_port, is_listening, wait_for
from fileloop_assets_tests.site import FILELOOP, Site, stock

STALLING = """
import pathlib, time

def stall(frame):
    here = pathlib.Path(__file__).parent
    while (here / "stall").exists():
        (here / "stalled").touch()
        time.sleep(0.05)
    return frame
"""
SETTLED = {"a.csv": "green", "b c.csv": "green", "bad.csv": "red"}


class Dev:
    def __init__(self, site, instance, url):
        self.site, self.instance, self.url = site, instance, url

    def is_idle(self):
        return all(run.is_finished for run in self.instance.get_runs())

    def wait_for_run(self, after):
        """The first run after that many, once all have ended."""
        wait_for(lambda: self.instance.get_runs_count() > after and self.is_idle(), "a run", 120)
        return self.instance.get_runs(ascending=True)[after]


@pytest.fixture(scope="module")
def dev(tmp_path_factory):
    site, port = Site(tmp_path_factory.mktemp("dev")), free_port()
    (site.folder / "steps.py").write_text(STALLING)
    site.configure({"settle_seconds": 1}, transform="steps:stall")
    site.put("a.csv", stock(nut=1))
    site.put("b c.csv", stock(pin=2))
    site.put("bad.csv", "item,qty\ncog,1,surplus\n")
    process = psutil.Popen([FILELOOP, "dev", "--port", str(port)], cwd=site.folder)
    try:
        wait_for(lambda: is_listening(port), "the UI", 120)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("DAGSTER_HOME", str(site.state / "dagster"))
            with dg.DagsterInstance.get() as instance:
                running = Dev(site, instance, f"http://127.0.0.1:{port}")
                running.wait_for_run(0)
                yield running
    finally:
        children = process.children(recursive=True)
        process.send_signal(signal.SIGTERM)
        for left in psutil.wait_procs([process, *children], timeout=20)[1]:
            with suppress(psutil.NoSuchProcess):
                left.kill()


@pytest.fixture(scope="module")
def page():
    with browser_page() as opened:
        yield opened


def test_the_sensor_loads_the_files_in_one_run_with_no_click(dev):
    assert dev.instance.get_runs(ascending=True)[0].tags["dagster/sensor_name"] == "sales_sensor"
    assert (colours(dev.instance, PIVOTED), dev.instance.get_runs_count()) == (SETTLED, 1)
    assert dev.site.rows() == [("nut", 1), ("pin", 2)]


def test_a_green_partition_shows_its_rows_and_a_red_one_leads_to_its_reason(dev, page):
    page.goto(f"{dev.url}/assets/sales/pivoted?view=partitions")
    page.get_by_text("Failed (1)").wait_for()
    page.get_by_text("Materialized (2)").wait_for()
    page.get_by_text("b+c.csv").first.click()
    page.get_by_role("cell", name="pin", exact=True).wait_for()
    page.get_by_text("bad.csv").first.click()
    page.get_by_text("View logs").click()
    expect(page.get_by_text(re.compile("bad.csv: row 2")).first).to_be_visible(timeout=60_000)


def test_one_partition_can_be_materialized_from_the_ui(dev, page):
    before = dev.instance.get_runs_count()
    page.goto(f"{dev.url}/assets/sales/pivoted?view=partitions&partition=a.csv")
    page.get_by_role("button", name="Materialize").first.click()
    page.get_by_role("button", name="Launch").click()
    run = dev.wait_for_run(before)
    assert (run.is_success, run.tags["dagster/partition"]) == (True, "a.csv")
    # The sensor sees the pivoted partition and publishes it.
    assert dev.wait_for_run(before + 1).is_success


def test_a_backfill_from_the_ui_repairs_the_table(dev, page):
    dev.site.sql("UPDATE sales SET qty = 0")
    before = dev.instance.get_runs_count()
    page.goto(f"{dev.url}/asset-groups/sales")
    page.get_by_role("button", name="Materialize").first.click()
    page.get_by_role("dialog").get_by_role("button", name="All", exact=True).click()
    page.get_by_role("button", name="Launch").click()
    run = dev.wait_for_run(before)
    assert "dagster/backfill" in run.tags
    dev.wait_for_run(before + 1)
    assert colours(dev.instance, PIVOTED) == SETTLED
    assert dev.site.rows() == [("nut", 1), ("pin", 2)]


def test_a_run_cancelled_in_the_ui_loses_nothing_and_blocks_nothing(dev, page):
    site, before = dev.site, dev.instance.get_runs_count()
    (site.folder / "stall").touch()
    site.put("a.csv", stock(nut=5))
    wait_for((site.folder / "stalled").exists, "the run to reach the file")
    run_id = dev.instance.get_runs(limit=1)[0].run_id
    cancel = f'mutation {{ terminateRun(runId: "{run_id}") {{ __typename }} }}'
    assert page.request.post(f"{dev.url}/graphql", data={"query": cancel}).ok
    assert dev.wait_for_run(before).status == dg.DagsterRunStatus.CANCELED
    (site.folder / "stall").unlink()
    commands = [subprocess.Popen([FILELOOP, "run"], cwd=site.folder) for _ in "ab"]
    assert [command.wait(120) for command in commands] == [1, 1]
    wait_for(dev.is_idle, "every run to end")
    assert site.rows() == [("nut", 5), ("pin", 2)]
