"""The deployment in deploy/, for real: a daemon and two Celery workers, one of which is killed."""

import os
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import dagster as dg
import psutil
import psycopg2
import pytest
import yaml

from fileloop_assets.orchestration.event_log import PostgresEventLog
from fileloop_assets_tests.servers.databases import postgres_server
from fileloop_assets_tests.servers.programs import wait_for
from fileloop_assets_tests.servers.redis import redis_server

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
BATCH, FILES = 5, 15
PATIENCE = 240

# Signs each file's rows, and fixes the order of events. The victim loads one batch and then hangs
# in its second. The survivor waits in its first until then, so both are reading at once.
TRANSFORM = f"""
import os, pathlib, time
import polars as pl

def sign(frame):
    name, signals = os.environ["MACHINE"], pathlib.Path(os.environ["SIGNALS"])
    with (signals / name).open("a") as log:
        log.write(".")
    if name == "victim" and (signals / name).stat().st_size > {BATCH}:
        (signals / "hanging").touch()
        time.sleep({PATIENCE})
    while name == "survivor" and not (signals / "hanging").exists():
        time.sleep(0.1)
    return frame.with_columns(machine=pl.lit(name))
"""


@pytest.fixture
def shared(tmp_path, monkeypatch):
    """What all machines share, as the variables that the shipped files read."""
    with postgres_server() as postgres, redis_server() as redis:
        variables = {
            "DAGSTER_POSTGRES_URL": postgres.new_database().replace(":", "+psycopg2:", 1),
            "CELERY_BROKER_URL": f"{redis}/0",
            "CELERY_RESULT_BACKEND": f"{redis}/1",
            "FILELOOP_LEDGER_URL": postgres.new_database(),
            "FILELOOP_TARGET_URL": postgres.new_database(),
            "FILELOOP_INBOX": str(tmp_path / "inbox"),
            "FILELOOP_KEPT": str(tmp_path / "kept"),
            "SIGNALS": str(tmp_path / "signals"),
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        (tmp_path / "inbox").mkdir()
        (tmp_path / "signals").mkdir()
        yield variables


def furnish(folder):
    """One machine's folder: the shipped files, with a pivot and a small batch."""
    folder.mkdir()
    shutil.copy(ROOT / "deploy/dagster.yaml", folder)
    shutil.copy(ROOT / "workspace.yaml", folder)
    settings = yaml.safe_load((ROOT / "deploy/fileloop.yaml").read_text())
    sales = settings["pipelines"]["sales"]
    sales["source"] |= {"settle_seconds": 0, "poll_seconds": 2}
    sales["pivot"] = {"index": ["shop"], "names_from": "metric", "values_from": "value"}
    sales |= {"batch_files": BATCH, "transform": "signing:sign"}
    (folder / "fileloop.yaml").write_text(yaml.safe_dump(settings))
    (folder / "signing.py").write_text(TRANSFORM)
    return folder


@contextmanager
def machine(folder, service):
    """Runs a service's command from the compose file. Gives the way to cut its power."""
    services = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"]
    name, *words = shlex.split(services[service]["command"])
    own = {
        "MACHINE": folder.name,
        "DAGSTER_HOME": str(folder),
        "FILELOOP_CONFIG": str(folder / "fileloop.yaml"),
        "FILELOOP_WORK": str(folder / "work"),
        "PATH": os.pathsep.join([str(BIN), os.environ["PATH"]]),
    }
    if service == "worker":
        words += ["--hostname", folder.name]
    with (folder / "log").open("wb") as log:
        process = psutil.Popen(
            [BIN / name, *words],
            cwd=folder,
            env=os.environ | own,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )

    def kill():
        family = []
        with suppress(psutil.NoSuchProcess):
            process.suspend()  # so that it starts no child while they are counted
            family = [process, *process.children(recursive=True)]
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()

    try:
        yield kill
    finally:
        kill()
        print(f"{folder.name}:\n{(folder / 'log').read_text()[-4000:]}")


def query(url, text):
    with closing(psycopg2.connect(url)) as connection, connection.cursor() as cursor:
        cursor.execute(text)
        return cursor.fetchall()


def test_two_workers_load_one_backlog_exactly_once_though_one_is_killed(shared, tmp_path):
    expected = []
    for number in range(FILES):
        rows = [(f"{number:02}.csv", shop, number + at, at) for at, shop in enumerate("ab")]
        lines = [f"{shop},sold,{sold}\n{shop},lost,{lost}\n" for _, shop, sold, lost in rows]
        (tmp_path / "inbox" / rows[0][0]).write_text("shop,metric,value\n" + "".join(lines))
        expected += rows
    daemon, victim, survivor = (furnish(tmp_path / n) for n in ("daemon", "victim", "survivor"))

    with ExitStack() as stack:
        instance = stack.enter_context(dg.DagsterInstance.from_config(str(daemon)))
        assert isinstance(instance.event_log_storage, PostgresEventLog)
        assert not instance.telemetry_enabled
        kill_victim = stack.enter_context(machine(victim, "worker"))
        stack.enter_context(machine(survivor, "worker"))
        stack.enter_context(machine(daemon, "daemon"))

        wait_for((tmp_path / "signals/hanging").exists, "the victim's second run", PATIENCE)
        kill_victim()
        shutil.rmtree(victim / "work")

        def is_idle():
            ticks = [
                tick
                for sensor in instance.all_instigator_state()
                for tick in instance.get_ticks(
                    sensor.instigator_origin_id, sensor.selector_id, limit=2
                )
            ]
            return any((tick.skip_reason or "").startswith("Nothing new") for tick in ticks)

        wait_for(is_idle, "the sensor to find nothing left to do", PATIENCE)
        wait_for(lambda: all(run.is_finished for run in instance.get_runs()), "the runs to end")
        runs = instance.get_runs()
        green = instance.get_materialized_partitions(dg.AssetKey(["sales", "pivoted"]))

    target = shared["FILELOOP_TARGET_URL"]
    assert query(target, "SELECT _file, shop, sold, lost FROM sales ORDER BY 1, 2") == expected
    by_machine = "SELECT machine, count(DISTINCT _file) FROM sales GROUP BY 1"
    assert dict(query(target, by_machine)) == {"victim": BATCH, "survivor": FILES - BATCH}
    history = "SELECT state, version, count(*) FROM sales_files GROUP BY 1, 2"
    assert query(target, history) == [("loaded", 1, FILES)]
    assert green == {file for file, *_ in expected}
    assert sorted(run.status.value for run in runs) == ["FAILURE", *["SUCCESS"] * (FILES // BATCH)]
    assert {run.tags["dagster/sensor_name"] for run in runs} == {"sales_sensor"}
    assert len([path for path in (tmp_path / "kept/sales").iterdir() if path.is_file()]) == FILES
    assert not list(tmp_path.rglob("ledger.sqlite"))
