"""Locks, on files and in PostgreSQL, end with their process."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

import psutil
import pytest

from fileloop_assets.errors import StateError
from fileloop_assets.state.locks import Locks
from fileloop_assets_tests.servers.programs import wait_for
from fileloop_assets_tests.state.ledgers import in_ledger, ledger_of

# Its child stands for a worker process that outlives a killed run.
HOLDER = """
import pathlib, subprocess, sys
from fileloop_assets.settings.load import load_project
from fileloop_assets.state.ledger import Ledger
from fileloop_assets.state.locks import Locks

project = load_project(pathlib.Path(sys.argv[1]))
locks = Locks(Ledger(project), project.state_dir)
with locks.hold("commit"), locks.alive("r1"):
    child = subprocess.Popen([sys.executable, "-c", "input()"], close_fds=False)
    print(child.pid, flush=True)
    child.wait()
"""


@pytest.fixture
def locks(site, state):
    with ledger_of(site) as ledger:
        yield Locks(ledger, site.state)


def is_free(locks, name):
    with locks.hold(name, wait=False) as held:
        return held


@contextmanager
def holder(site):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER, site.config], **pipes) as process:
        child = psutil.Process(int(process.stdout.readline()))
        try:
            yield process
        finally:
            process.kill()
            child.kill()


def test_a_killed_process_frees_its_locks_though_its_child_lives_on(site, locks):
    with holder(site) as process:
        assert locks.is_alive("r1")
        assert not is_free(locks, "commit")
        assert is_free(locks, "another")
        process.kill()
        wait_for(lambda: is_free(locks, "commit"), "the lock to be freed")
        wait_for(lambda: not locks.is_alive("r1"), "the run to count as dead")
    assert not list(site.state.glob("locks/run-*"))


def test_the_second_comer_waits_and_then_has_the_lock(locks):
    def take():
        with locks.hold("commit") as held:
            return held

    with ThreadPoolExecutor(1) as pool:
        with locks.hold("commit"):
            second = pool.submit(take)
            assert not wait([second], timeout=0.3).done
        assert second.result() is True


def test_an_error_frees_the_lock(locks):
    with pytest.raises(ZeroDivisionError), locks.hold("commit"), locks.alive("r1"):
        _ = 1 / 0
    assert is_free(locks, "commit")
    assert not locks.is_alive("r1")


def test_the_servers_time_outs_neither_free_a_lock_nor_end_a_wait(site, postgres):
    url = postgres.new_database()
    site.configure(top={"state": {"ledger": url}})
    database = url.rpartition("/")[2]
    limits = ("lock_timeout", "idle_session_timeout", "idle_in_transaction_session_timeout")
    in_ledger(site, *(f"ALTER DATABASE {database} SET {limit} = 1000" for limit in limits))
    with ledger_of(site) as ledger, ThreadPoolExecutor(1) as pool:
        locks = Locks(ledger, site.state)

        def take():
            with locks.hold("commit") as held:
                return held

        with locks.hold("commit"):
            second = pool.submit(take)
            assert not wait([second], timeout=1.5).done
        assert second.result() is True


def test_a_state_folder_that_cannot_be_made_is_named(site):
    site.state.write_text("a file in the way")
    with ledger_of(site) as ledger, pytest.raises(StateError, match="locks cannot be written"):
        is_free(Locks(ledger, site.state), "commit")
