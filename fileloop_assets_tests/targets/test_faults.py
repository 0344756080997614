"""Locks, crashes, full disks and lost servers."""

import itertools
import signal
import socket
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from threading import Barrier, Timer, main_thread

import pytest

from fileloop_assets.errors import SettingsError, TargetError
from fileloop_assets.targets import load
from fileloop_assets.targets.database import Database
from fileloop_assets.targets.dialects import duck
from fileloop_assets_tests.servers.databases import PASSWORD
from fileloop_assets_tests.servers.programs import free_port
from fileloop_assets_tests.targets.tables import Site

N = {"n": "bigint"}
ROOT = Path(__file__).parents[2]


def python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, cwd=ROOT, text=True, stdout=subprocess.PIPE, **options)


def output_of(code, *arguments):
    return python(code, *arguments).communicate()[0].split()


@pytest.mark.parametrize("kind", ["duckdb", "sqlite"])
def test_a_file_held_by_another_process_gives_a_wait_and_then_an_error(new_site, kind):
    site = new_site(kind)
    site.load({"a.csv": {"n": [1]}}, N)
    change = site.change({"b.csv": {"n": [2]}})
    hold = {
        "duckdb": "duckdb.connect(path)",
        "sqlite": "sqlite3.connect(path).execute('BEGIN EXCLUSIVE')",
    }
    code = "import sys, duckdb, sqlite3\npath = sys.argv[1]\n"
    code += f"held = {hold[kind]}\nprint(flush=True)\ninput()"
    with python(code, site.folder / "warehouse.db", stdin=subprocess.PIPE) as viewer:
        viewer.stdout.readline()
        for options in ({"wait": False, "wait_seconds": 3600}, {"wait_seconds": 0.1}):
            with pytest.raises(TargetError, match=r"warehouse\.db.*target\.wait_seconds") as caught:
                site.configure(**options).target.commit(change)
            assert caught.value.retryable
            assert (f"PID {viewer.pid}" in str(caught.value)) == (kind == "duckdb")
        with ThreadPoolExecutor() as pool:
            waiting = pool.submit(site.configure().target.commit, change)
            with pytest.raises(TimeoutError):
                waiting.result(0.2)
            viewer.communicate("\n")
            assert waiting.result() == {}
    assert site.rows("n") == [(1,), (2,)]


def test_of_commits_that_race_for_one_table_one_wins_and_other_tables_go_on(site):
    targets = [site.configure(table=table).target for table in ("other", "sales", "sales")]
    changes = [site.change({f"{at}.csv": {"n": [at]}}, N) for at in range(3)]
    start = Barrier(3)

    def commit(target, change):
        start.wait()
        try:
            return target.commit(change) == {}
        except TargetError as error:
            assert "another run" in str(error)  # noqa: PT017
            return False

    with ThreadPoolExecutor(3) as pool:
        other, *rivals = pool.map(commit, targets, changes)
    assert (other, sorted(rivals)) == (True, [False, True])
    assert site.rows("n") == [(rivals.index(True) + 1,)]


@pytest.mark.parametrize("kind", ["postgresql", "mysql"])
def test_a_commit_does_not_wait_for_that_of_another_table(new_site, kind):
    site = new_site(kind)
    site.load({"a.csv": {"n": [1]}}, N)
    slow, change = site.target, site.change({"b.csv": {"n": [2]}}, N)
    site.configure(table="other", wait_seconds=1)

    def frames():
        site.load({"c.csv": {"n": [3]}}, N)
        yield from change.frames()

    assert slow.commit(replace(change, frames=frames)) == {}
    assert (slow.count_rows(), site.target.count_rows()) == ({"a.csv": 1, "b.csv": 1}, {"c.csv": 1})


@pytest.mark.parametrize("kind", ["sqlite", "postgresql", "mysql"])
def test_a_reader_sees_the_old_rows_all_through_a_rebuild(new_site, kind):
    site = new_site(kind)
    site.load({"a.csv": {"n": [1]}, "b.csv": {"n": [2]}}, N)
    change, seen = site.change({"a.csv": {"n": [3]}, "b.csv": {"n": [4]}}, together=False), []

    def frames():
        for frame in change.frames():
            yield frame
            seen.append(site.sql("SELECT n FROM sales ORDER BY n"))

    assert site.target.commit(replace(change, frames=frames)) == {}
    assert seen == [[(1,), (2,)]] * 2


@pytest.mark.parametrize("kind", ["postgresql", "mysql"])
def test_a_server_that_restarts_mid_load_is_retryable(new_site, request, kind):
    site, server = new_site(kind), request.getfixturevalue(kind)
    site.load({"a.csv": {"n": [1]}}, N)
    change = site.change(
        {"a.csv": {"n": [2]}, "b.csv": {"m": [3]}}, {"m": "bigint"}, together=False
    )

    def frames():
        first, second = change.frames()
        yield first
        server.stop()
        yield second

    try:
        for call in (lambda: site.target.commit(replace(change, frames=frames)), site.target.state):
            with pytest.raises(TargetError) as caught:
                call()
            assert caught.value.retryable
    finally:
        server.start()
    assert site.target.commit(change) == {}
    assert site.rows("n", "m") == [(2, None), (None, 3)]


class Crash(BaseException):
    pass


def crash_after(monkeypatch, count):
    """Let that many statements that commit get through, and nothing after them."""
    run, left = Database.run, [count]

    def counted(db, sql, values=()):
        if not left[0]:
            raise Crash
        run(db, sql, values)
        left[0] -= sql.startswith(("CREATE", "ALTER", "DROP", "COMMIT")) and "TEMP" not in sql

    monkeypatch.setattr(Database, "run", counted)


@pytest.mark.parametrize("dropped", [False, True])
def test_a_crash_between_mysqls_ddl_leaves_a_right_table(new_site, monkeypatch, dropped):
    old = {"k": "text", "n": "bigint", "word": "blank", "spare": "text"}
    new = {"k": "text", "n": "double", "word": "bigint", "more": "text"}
    files = {"b.csv": {"k": ["y"], "n": [0.5], "word": [7], "more": ["m"]}}
    outcomes = set()
    for count in itertools.count(1):
        site = new_site("mysql")
        site.load({"a.csv": {"k": ["x"], "n": [1], "word": ["NA"]}}, old, token="old")
        if dropped:
            site.sql("DROP TABLE sales", "DROP TABLE sales_files")
        before = site.target.state()
        change = site.change(files, new, unused=["spare"], token="new")
        with monkeypatch.context() as patch:
            crash_after(patch, count)
            try:
                site.target.commit(change)
                break
            except Crash:
                pass
        state = site.target.state()
        outcomes.add(state.token == "new")
        if state.token == "new":
            assert state.columns == new
            site.load()
        else:
            assert replace(state, outdated=False) == before
            assert dropped or site.sql("SELECT k, n, word FROM sales") == [("x", 1, "NA")]
            site.target.commit(change)
        after = [("x", 1.0, None, None, "a.csv"), ("y", 0.5, 7, "m", "b.csv")][dropped:]
        assert site.sql("SELECT k, n, word, more, _file FROM sales ORDER BY k") == after
        state = site.target.state()
        assert (state.columns, state.fixed, state.outdated) == (new, frozenset(), False)
    assert outcomes == {False, True}


KILLED = """
import os, sys, pathlib
from fileloop_assets.targets.dialects.duck import DuckDB
from fileloop_assets_tests.targets.tables import Site
site = Site(pathlib.Path(sys.argv[1]), "duckdb:///warehouse.db")
types = {"n": "double", "m": "text"}
change = site.change({"a.csv": {"n": [0.5], "m": ["x"]}}, types, unused=["u"])
DuckDB.close = lambda db: os._exit(9)
site.target.commit(change)
"""


def test_duckdb_recovers_a_commit_that_was_killed_before_its_checkpoint(new_site):
    site = new_site("duckdb")
    site.load({"a.csv": {"n": [1], "u": [1]}, "b.csv": {"n": [2]}}, N | {"u": "bigint"})
    output_of(KILLED, site.folder)
    assert site.rows("n", "m") == [(0.5, "x"), (2.0, None)]
    site.load({"c.csv": {"n": [3.0]}})
    assert site.target.count_rows() == {"a.csv": 1, "b.csv": 1, "c.csv": 1}


def test_a_duckdb_file_cut_short_at_birth_is_made_again_but_no_other_file_is(new_site):
    site = new_site("duckdb")
    (site.folder / "warehouse.db").write_text("my notes")
    with pytest.raises(TargetError) as caught:
        site.load({"a.csv": {"n": [1]}}, N)
    assert not caught.value.retryable
    (site.folder / "warehouse.db").write_text("")
    site.load({"a.csv": {"n": [1]}}, N)


def test_duckdb_gets_more_memory_when_a_commit_needs_it(new_site, monkeypatch):
    monkeypatch.setattr(duck, "_megabytes_for", lambda columns: 1)
    site = new_site("duckdb")
    site.load({"a.csv": {"n": range(200_000)}}, N)
    assert site.target.count_rows() == {"a.csv": 200_000}


@pytest.mark.parametrize(
    ("kind", "endless"),
    [
        ("duckdb", "SELECT max(hash(range)) FROM range(1e15::bigint)"),
        ("postgresql", "SELECT pg_sleep(1e6)::text"),
    ],
)
def test_ctrl_c_in_a_statement_stays_an_interrupt(new_site, monkeypatch, request, kind, endless):
    def stall(db, *_):
        Timer(0.2, signal.pthread_kill, [main_thread().ident, signal.SIGINT]).start()
        db.rows(endless)

    site = new_site(kind)
    site.load({"a.csv": {"n": [1]}}, N)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    monkeypatch.setattr(load, "write_entry", stall)
    with pytest.raises(KeyboardInterrupt):
        site.load({"b.csv": {"n": [2]}}, N)
    assert site.target.count_rows() == {"a.csv": 1}


FULL = """
import os, resource, sys, pathlib
from fileloop_assets.errors import TargetError
from fileloop_assets_tests.targets.tables import Site
for url in sys.argv[2:]:
    site = Site(pathlib.Path(sys.argv[1]), url)
    change = site.change({"a.csv": {"t": [os.urandom(5000).hex() for _ in range(500)]}})
    if "://" not in url:  # these fit in the store, where repeats take no room
        change = site.change({"a.csv": {"t": ["x" * 1000] * 5000}})
    resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000, -1))
    try:
        site.target.commit(change)
    except TargetError as error:
        print(error.retryable)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="a limit on file size stands in for the disk")
def test_a_full_disk_is_retryable_and_changes_nothing(tmp_path):
    urls = ("duckdb:///a.db", "sqlite:///b.db", "c.csv", "d.xlsx")
    sites = [Site(tmp_path, url) for url in urls]
    for site in sites:
        site.load({"a.csv": {"t": ["old"]}}, {"t": "text"})
    assert output_of(FULL, tmp_path, *urls) == ["True"] * len(urls)
    for site in sites:
        assert (site.rows("t"), site.target.state().outdated) == ([("old",)], False)


def all_text(error):
    return "".join(traceback.format_exception(error)) + repr(error.__context__)


@pytest.mark.parametrize("kind", ["postgresql", "mysql"])
def test_no_error_holds_the_password(new_site, kind):
    site = new_site(kind)
    change = site.change({"a.csv": {"n": [1]}}, N)
    secret = "wrong" + "Secret"
    for url, retryable in [
        (site.url.replace(PASSWORD, secret), False),
        (site.url.replace(PASSWORD, f"x@{secret}"), False),
        (f"{kind}://loader:{secret}@127.0.0.1:{free_port()}/a", True),
        (f"{kind}://loader:{secret}@127.0.0.1:port/a", False),
        (f"{kind}://loader:{secret}@127.0.0.1:{free_port()}/a?{secret}=1", False),
    ]:
        target = Site(site.folder, url).target
        for call in (target.state, lambda: target.commit(change)):  # noqa: B023
            with pytest.raises(TargetError) as caught:
                call()
            assert caught.value.retryable == retryable, caught.value
            assert secret not in all_text(caught.value).replace(f"?{secret}", "")


@pytest.mark.parametrize("kind", ["postgresql", "mysql"])
def test_a_server_that_never_answers_times_out(tmp_path, kind):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"{kind}://loader@127.0.0.1:{silent.getsockname()[1]}/a?connect_timeout=1"
        with pytest.raises(TargetError) as caught:
            Site(tmp_path, url).target.state()
    assert caught.value.retryable


def test_a_missing_driver_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pymysql", None)
    monkeypatch.setitem(sys.modules, "pyodbc", None)
    for scheme, advice in [
        ("mysql", "pip install pymysql"),
        ("mssql", "pyodbc"),
        ("nope", "dialect"),
    ]:
        with pytest.raises(TargetError, match=advice):
            Site(tmp_path, f"{scheme}://loader@127.0.0.1/a").target.state()


@pytest.mark.parametrize("url", ["duckdb://a.db", "duckdb:///:memory:", "sqlite://"])
def test_an_embedded_database_must_be_a_file(tmp_path, url):
    with pytest.raises(SettingsError, match=r"target\.url must name a file"):
        Site(tmp_path, url)


IDLE = """
import sys, pathlib
from fileloop_assets.targets import open_target
from fileloop_assets_tests.pipelines import make_pipeline
for url in sys.argv[2:]:
    target = open_target(make_pipeline(pathlib.Path(sys.argv[1]), target={"url": url}))
    print(target.state().has_rows, len(target.history()))
print(*{"polars", "pyarrow", "adbc_driver_manager"} & sys.modules.keys())
"""


def test_state_and_history_import_no_frame_library(new_site, tmp_path):
    sites = [*map(new_site, ("duckdb", "sqlite", "postgresql", "mysql")), Site(tmp_path, "m.xlsx")]
    for site in sites:
        site.load({"a.csv": {"n": [1]}}, N)
    assert output_of(IDLE, tmp_path, *(site.url for site in sites)) == ["True", "1"] * len(sites)
