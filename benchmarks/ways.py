"""The other ways in, under the real daemon: the sensor, a backfill, and an idle tick."""

import json
import shutil
import signal
import sqlite3
import time
import urllib.request
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from benchmarks.answers import total
from benchmarks.environment import own_python, variables
from benchmarks.loads import Loads
from benchmarks.measure import Failed, Run
from benchmarks.targets import answer_in
from fileloop_assets_tests.servers.programs import free_port, is_listening, wait_for

_BACKFILL = """mutation { launchPartitionBackfill(backfillParams: {allPartitions: true,
    assetSelection: [{path: ["sales", "raw"]}, {path: ["sales", "pivoted"]},
                     {path: ["sales", "summary"]}]}) { __typename } }"""
_TICKS = """{ sensorOrError(sensorSelector: {repositoryName: "__repository__",
    repositoryLocationName: "fileloop_assets.definitions", sensorName: "sales_sensor"}) {
    ... on Sensor { sensorState { ticks(statuses: [SKIPPED]) { timestamp endTimestamp } } } } }"""
_PATIENCE_SECONDS = 600


class Ways(Loads):
    """The sensor's and the backfill's times run from the request to the end of the last run."""

    def run(self, tool: str) -> Run:
        if tool == "fileloop":
            return super().run(tool)
        url, folder = self._empty_target(tool), self._home / tool
        if tool == "sensor":
            self._command("fileloop", url, folder, inbox=folder / "inbox")
            (folder / "inbox").mkdir()
            self._let_settle()
        else:
            self._load("fileloop", url, folder)
        with _dev(folder) as port:
            started = time.perf_counter()
            if tool == "sensor":
                (folder / "inbox").rmdir()
                (folder / "inbox").symlink_to(self._inbox)
                _wait_for_runs(folder, 1)
            elif tool == "backfill":
                _ask(port, _BACKFILL)
                _wait_for_runs(folder, 3)
            seconds = time.perf_counter() - started
            if tool == "idle-tick":
                seconds = wait_for(lambda: _tick_seconds(port)[2:], "three ticks", 120)[0]
        if answer_in(url, "sales") != total(self._answers):
            raise Failed(f"wrong answer, see {folder}")
        shutil.rmtree(folder)
        return Run(seconds, 0)


@contextmanager
def _dev(folder: Path) -> Iterator[int]:
    port = free_port()
    command = [own_python().with_name("fileloop"), "dev", "--port", str(port)]
    with (folder / "dev.log").open("wb") as log:
        process = psutil.Popen(command, cwd=folder, env=variables(), stdout=log, stderr=log)
    try:
        wait_for(lambda: is_listening(port) and _tick_seconds(port), "the first tick", 120)
        yield port
    finally:
        children = process.children(recursive=True)
        process.send_signal(signal.SIGTERM)
        for left in psutil.wait_procs([process, *children], timeout=5)[1]:
            with suppress(psutil.NoSuchProcess):
                left.kill()


def _ask(port: int, query: str) -> Any:
    body, kind = json.dumps({"query": query}).encode(), {"Content-Type": "application/json"}
    request = urllib.request.Request(f"http://127.0.0.1:{port}/graphql", body, kind)
    with urllib.request.urlopen(request) as answer:
        return json.load(answer)["data"]


def _tick_seconds(port: int) -> list[float]:
    time.sleep(1)
    ticks = _ask(port, _TICKS)["sensorOrError"].get("sensorState", {}).get("ticks", [])
    return [tick["endTimestamp"] - tick["timestamp"] for tick in reversed(ticks)]


def _wait_for_runs(folder: Path, count: int) -> None:
    """Reads Dagster's own table, since asking its server ten times a second would slow the run."""
    runs = folder / ".fileloop" / "dagster" / "history" / "runs.db"

    def have_ended() -> bool:
        with closing(sqlite3.connect(runs)) as database:
            states = [state for (state,) in database.execute("SELECT status FROM runs")]
        if "FAILURE" in states:
            raise Failed(f"a run failed, see {folder}")
        return states.count("SUCCESS") >= count

    wait_for(have_ended, "the runs", _PATIENCE_SECONDS)
