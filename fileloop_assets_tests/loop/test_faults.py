"""Exactly once under kills, overlaps, outages and full disks.

FILELOOP_KILLS sets how many kills the seeded test makes on each database; FILELOOP_SEED seeds it.
"""

import contextlib
import multiprocessing
import os
import random
import resource
import signal
import subprocess
import threading
from collections import Counter
from importlib import import_module

import dagster as dg
import psutil
import psycopg2
import pytest

from fileloop_assets.errors import TargetError
from fileloop_assets.loop import fetch, publish
from fileloop_assets.orchestration.build import build_definitions
from fileloop_assets_tests.servers.databases import postgres_server
from fileloop_assets_tests.servers.programs import interruptible, wait_for
from fileloop_assets_tests.site import FILELOOP, Site, stock

KILLS = int(os.environ.get("FILELOOP_KILLS", "6"))
SEED = int(os.environ.get("FILELOOP_SEED", "1"))
ROWS = 300

MOMENTS = [
    ("cli.runner", "find_due", 0.5),
    ("cli.runner", "fetch", 0.02),
    ("loop.sync", "shape_versions", 0.4),
    ("loop.sync", "record_results", 0.03),
    ("loop.publish", "_change", 0.5),
    ("loop.publish", "_frames", 0.5),
    ("loop.publish", "_published", 0.002),
    ("loop.tidy", "_take", 0.002),
    ("orchestration.assets", "report_partitions", 0.2),
]
"""A function, and the longest time after its call at which the kill comes."""


@pytest.fixture(scope="module")
def postgres():
    with postgres_server() as server:
        yield server


def query(site, url, sql):
    if url is None:
        return site.sql(sql)
    with contextlib.closing(psycopg2.connect(url)) as connection:
        cursor = connection.cursor()
        cursor.execute(sql)
        return cursor.fetchall()


def run_until_killed(folder, moment, delay, whole_group):
    from fileloop_assets.cli.main import main

    os.setsid()
    os.chdir(folder)
    module = import_module(f"fileloop_assets.{moment[0]}")
    original = getattr(module, moment[1])

    def armed(*args, **kwargs):
        kill = os.killpg if whole_group else os.kill
        threading.Timer(delay, kill, [os.getpid(), signal.SIGKILL]).start()
        return original(*args, **kwargs)

    setattr(module, moment[1], armed)
    main(["run"])


@pytest.mark.parametrize("database", ["duckdb", "postgresql"])
def test_every_file_is_in_the_table_once_whenever_the_process_is_killed(site, database, request):
    url = request.getfixturevalue("postgres").new_database() if database == "postgresql" else None
    archive = {"after_load": "archive", "on_change": "replace"}
    site.configure(archive, target={"url": url} if url else {})
    chance, latest = random.Random(SEED), {}
    forks = multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload([__name__, "fileloop_assets.orchestration.launch"])

    def deliver(serial):
        name = f"{chance.randrange(12)}.csv"
        # The later deliveries add columns and widen one, so that kills also land in DDL.
        extra, number = f"extra{serial // 40}", f"{serial}.5" if serial % 7 == 6 else serial
        rows = "".join(f"{row},{serial},{number}\n" for row in range(ROWS))
        site.put(name, f"item,serial,{extra}\n{rows}")
        latest[name] = serial

    def table():
        groups = query(site, url, "SELECT _file, serial, count(*) FROM sales GROUP BY 1, 2")
        loaded = query(site, url, "SELECT file, rows FROM sales_files WHERE state = 'loaded'")
        assert sorted((file, count) for file, _, count in groups) == sorted(loaded)
        assert {count for *_, count in groups} == {ROWS}
        return {file: serial for file, serial, _ in groups}

    deliver(0)
    site.command("run")
    before, serial, killed = table(), 0, Counter()
    while killed.total() < KILLS:
        for _ in range(chance.randint(1, 3)):
            deliver(serial := serial + 1)
        moment = chance.choice(MOMENTS)
        delay, whole_group = chance.uniform(0, moment[2]), chance.random() < 0.5
        child = forks.Process(
            target=run_until_killed, args=(site.folder, moment, delay, whole_group)
        )
        child.start()
        child.join(120)
        assert child.exitcode in (0, -signal.SIGKILL)
        killed[moment[1]] += child.exitcode != 0
        now = table()
        assert all(now[file] >= old for file, old in before.items())
        before = now
    deliver(serial + 1)
    site.command("run")
    assert table() == latest
    assert [path.name for path in site.inbox.iterdir()] == ["archive"]
    assert set(site.states().values()) == {"loaded"}
    print(f"{killed.total()} kills after: {dict(killed)}")


def test_neither_a_killed_run_nor_one_that_a_dead_daemon_left_waiting_blocks_the_next(
    site, monkeypatch
):
    site.put("a.csv", stock(nut=1))
    forks = multiprocessing.get_context("forkserver")
    child = forks.Process(target=run_until_killed, args=(site.folder, MOMENTS[2], 0, True))
    child.start()
    child.join(120)
    monkeypatch.setenv("DAGSTER_HOME", str(site.state / "dagster"))
    with dg.DagsterInstance.get() as instance:
        job = build_definitions(site.config).resolve_job_def("sales_job")
        instance.create_run_for_job(job, tags=dict(job.run_tags))
        site.command("run")
        states = [run.status.value for run in instance.get_runs()]
    assert (states, site.rows()) == (["SUCCESS", "NOT_STARTED", "FAILURE"], [("nut", 1)])


def test_runs_at_once_all_succeed_and_load_each_file_once(site):
    for number in range(30):
        site.put(f"{number}.csv", stock(nut=number))
    commands = [subprocess.Popen([FILELOOP, "run"], cwd=site.folder) for _ in range(2)]
    while any(command.poll() is None for command in commands):
        site.run(files={"1.csv", "2.csv"}, again=True)
        threading.Event().wait(0.3)
    assert [command.returncode for command in commands] == [0, 0]
    assert site.rows("qty") == [(number,) for number in range(30)]


@pytest.mark.parametrize(("module", "step"), [(fetch, "_in_parallel"), ("sync", "shape_versions")])
@pytest.mark.parametrize("after_load", ["keep", "delete"])
def test_a_slow_run_never_puts_an_older_version_over_a_newer(
    site, monkeypatch, module, step, after_load
):
    site.configure({"after_load": after_load, "on_change": "replace"})
    module = import_module("fileloop_assets.loop.sync") if module == "sync" else module
    original = getattr(module, step)

    def overtaken(*args):
        monkeypatch.setattr(module, step, original)
        result = original(*args)
        result = result if isinstance(result, dict) else list(result)
        site.put("a.csv", stock(nut=2))
        site.run()
        return result

    site.put("a.csv", stock(nut=1))
    monkeypatch.setattr(module, step, overtaken)
    site.run()
    assert site.rows() == [("nut", 2)]


def test_a_database_that_restarts_in_mid_load_loses_nothing(site, postgres, monkeypatch):
    url = postgres.new_database()
    site.configure(target={"url": url})
    site.put("a.csv", stock(nut=1))
    site.run()
    site.put("a.csv", stock(nut=2))
    frames = publish._frames

    def interrupted(fit):
        yield from frames(fit)
        postgres.stop()

    with monkeypatch.context() as patch:
        patch.setattr(publish, "_frames", interrupted)
        with pytest.raises(TargetError) as caught:
            site.run()
    postgres.start()
    assert caught.value.retryable
    assert query(site, url, "SELECT qty FROM sales") == [(1,)]
    site.run()
    assert query(site, url, "SELECT qty FROM sales") == [(2,)]


@pytest.mark.parametrize("room", [700_000, 3_000_000])
def test_a_full_disk_stops_the_run_and_blames_no_file(site, room):
    """A limit on file size stands in for the disk: it stops the fetch, or the staging."""
    site.put("a.csv", stock(nut=1))
    site.command("run")
    site.put("a.csv", "item,qty\n" + "nut,1\n" * 200_000)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    done = subprocess.run(
        [FILELOOP, "run"], cwd=site.folder, preexec_fn=limit, capture_output=True, text=True
    )
    assert (done.returncode, "too large" in done.stderr) == (2, True), done.stderr
    assert (site.rows(), site.states()) == ([("nut", 1)], {"a.csv": "waiting"})
    site.run()
    assert site.sql("SELECT count(*) FROM sales") == [(200_000,)]


POISON = """
import os, pathlib, signal

def die(frame):
    once = pathlib.Path(__file__).with_name("once")
    if "poison" in frame["item"]:
        os.kill(os.getpid(), signal.SIGSEGV)
    if "unlucky" in frame["item"] and not once.exists():
        once.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return frame
"""


def test_a_file_that_always_kills_its_process_fails_but_one_kill_blames_nobody(site):
    (site.folder / "steps.py").write_text(POISON)
    site.configure(transform="steps:die")
    site.put("unlucky.csv", stock(unlucky=1))
    site.run()
    site.put("good.csv", stock(nut=1))
    site.put("poison.csv", stock(poison=1))
    site.run()
    assert site.rows() == [("nut", 1), ("unlucky", 1)]
    assert "SIGSEGV" in site.status()["poison.csv"].reason
    assert site.due().files == {}


def test_ctrl_c_ends_the_command_and_its_workers_cleanly(tmp_path):
    site = Site(tmp_path)
    stall = "import time\ndef stall(frame):\n    open('stalled', 'w').close()\n    time.sleep(99)\n"
    (site.folder / "steps.py").write_text(stall)
    site.configure(transform="steps:stall")
    site.put("a.csv", stock(nut=1))
    command = psutil.Popen(
        [FILELOOP, "run"],
        cwd=site.folder,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=interruptible,
    )
    wait_for((site.folder / "stalled").exists, "the run to reach the file")
    workers = command.children()
    command.send_signal(signal.SIGINT)
    said = command.communicate(timeout=60)[1]
    assert (command.returncode, said.split(".")[0]) == (130, "Interrupted")
    assert workers
    assert not any(worker.is_running() for worker in workers)
