"""The commands as a user, a pipe or cron meets them."""

import csv
import json
import os
import pty
import subprocess

import dagster as dg
import pytest
from click.testing import CliRunner

from fileloop_assets.cli.main import main
from fileloop_assets_tests.orchestration.instances import PIVOTED, colours
from fileloop_assets_tests.site import FILELOOP, stock

RAGGED = "item,qty\nnut,1\nbolt,2,500\n"


@pytest.fixture
def call(site, monkeypatch):
    """Runs a command that needs no Dagster in this process."""
    monkeypatch.chdir(site.folder)

    def invoke(*words, code=0):
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return invoke


def test_a_run_shows_in_the_users_own_dagster_and_exits_by_the_files(site, monkeypatch):
    home = site.folder / "home"
    home.mkdir()
    (home / "dagster.yaml").write_text("telemetry: {enabled: false}")
    monkeypatch.setenv("DAGSTER_HOME", str(home))
    site.configure({"settle_seconds": 1})
    site.put("a.csv", stock(nut=1))
    site.put("bad.csv", RAGGED)
    done = site.command("run", code=1)
    assert done.stdout.startswith("sales: added 1 file (1 row). Files: 1 loaded, 1 failed.")
    assert ("failed: bad.csv" in done.stdout, done.stderr) == (True, "")
    with dg.DagsterInstance.get() as instance:
        assert colours(instance, PIVOTED) == {"a.csv": "green", "bad.csv": "red"}
    assert not (site.state / "dagster").exists()
    site.command("run", code=1)
    assert "is retracted" in site.command("retract", "inbox/bad.csv").stdout
    site.command("run")


def test_a_renamed_file_is_reported_as_one_move(site, call):
    site.configure()
    site.put("a.csv", stock(nut=1, bolt=2))
    site.run()
    (site.inbox / "a.csv").rename(site.inbox / "b.csv")
    site.put("c.csv", stock(pin=3))
    assert "move a.csv to b.csv (2 rows)" in call("run", "--dry-run").stdout
    said = site.command("run").stdout
    assert said.startswith("sales: added 1 file (1 row), moved 1 file (2 rows). Files:")


def test_one_pipelines_fault_does_not_stop_another(site):
    site.configure(others={"lost": {"source": {"url": "nowhere"}}})
    site.put("a.csv", stock(nut=1))
    assert "nowhere" in site.command("run", code=2).stderr
    assert site.rows() == [("nut", 1)]
    site.put("a.csv", stock(nut=2))
    site.run()
    site.command("restore", "a.csv", "--version", "1")
    assert site.rows() == [("nut", 1)]
    assert "enabled: false" in (site.state / "dagster" / "dagster.yaml").read_text()


@pytest.mark.parametrize("command", ["status", "history"])
def test_a_pipeline_that_cannot_be_opened_hides_no_other(site, command):
    site.put("a.csv", stock(nut=1))
    site.run()
    site.configure(others={"odd": {"source": {"url": "inbox", "options": {"password": "x"}}}})
    answer = site.command(command, "--json", code=2)
    assert "odd" in answer.stderr
    assert [row["file"] for row in json.loads(answer.stdout)] == ["a.csv"]


def test_a_run_names_a_copy_that_it_loads(site):
    site.put("a.csv", stock(nut=1))
    site.run()
    site.put("a (1).csv", stock(nut=1))
    assert '"a (1).csv", "a.csv" have the same bytes' in site.command("run").stdout


def test_a_terminal_gets_a_progress_bar_and_idle_commands_import_no_dagster(site):
    site.put("a.csv", stock(nut=1))
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen([FILELOOP, "run"], cwd=site.folder, stderr=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with pytest.raises(OSError, match="Input/output"):  # noqa: PT012
            while True:
                shown += os.read(ours, 4096)
    os.close(ours)
    assert "━".encode() in shown
    for words in (["run"], ["status"], ["--help"]):
        imports = site.command(*words, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        assert " click" in imports
        assert (" dagster" in imports, " polars" in imports) == (False, False)


def test_a_mistake_in_the_settings_is_one_line_and_exit_2(site, call):
    site.configure(pivot={"name_from": "x"})
    assert call("run", code=2).stderr == (
        "fileloop.yaml: pipelines.sales.pivot.name_from: is not a setting. "
        'Did you mean "names_from"?\n'
    )


def test_a_dry_run_names_every_change(site, call):
    site.configure({"on_missing": "retract"})
    site.put("old.csv", stock(nut=1))
    site.put("gone.csv", stock(cog=1))
    site.run()
    (site.inbox / "gone.csv").unlink()
    site.put("old.csv", stock(nut=1.5))
    site.put("new.csv", "item,qty,price\npin,1,2\n")
    site.put("bad.csv", RAGGED)
    said = call("run", "--dry-run", code=1).stdout
    wanted = ["add new.csv", "replace old.csv", "retract gone.csv", "refuse bad.csv", '"price"']
    assert all(words in said for words in [*wanted, "bigint to double"]), said
    assert site.rows() == [("cog", 1), ("nut", 1)]


def test_status_and_history_filter_and_print_for_programs(site, call):
    site.put("=a.csv", stock(nut=1), modified=86_400)
    site.put("bad.csv", RAGGED)
    site.put("notes.pdf", "")
    site.run()
    site.put("new.csv", stock(pin=1))
    rows = json.loads(call("status", "--json").stdout)
    assert [(row["file"], row["state"], row["processed"]) for row in rows] == [
        ("=a.csv", "loaded", True),
        ("bad.csv", "failed", False),
        ("new.csv", "waiting", False),
    ]
    facts = {
        "path": str(site.inbox / "=a.csv"),
        "size": 15,
        "modified": "1970-01-02T00:00:00+00:00",
    }
    assert facts.items() <= rows[0].items()
    [row] = csv.DictReader(call("history", "--csv", "--state", "loaded").stdout.splitlines())
    assert (row["file"], row["version"], row["rows"]) == ("'=a.csv", "1", "1")
    assert "source.include" in call("status", "--file", "notes.*").stdout
    assert "no pipeline" in call("status", "--pipeline", "nope", code=2).stderr


def test_status_still_answers_when_the_source_is_away(site, call):
    site.put("a.csv", stock(nut=1))
    site.run()
    site.inbox.rename(site.folder / "away")
    result = call("status", "--json")
    assert (json.loads(result.stdout)[0]["state"], "inbox" in result.stderr) == ("loaded", True)


def test_show_prints_text_as_text(site, call):
    assert "no table yet" in call("show").stdout
    site.put("a.csv", stock(**{"[red]nut\x1b[2J": 1, "pin": 2}))
    site.run()
    lines = call("show", "--rows", "1").stdout.splitlines()
    assert "2 rows, 3 columns" in lines[0]
    assert [line.split() for line in lines[1:]] == [
        ["item", "qty", "_file"],
        ["text", "bigint"],
        [r"[red]nut\x1b[2J", "1", "a.csv"],
    ]


def test_check_names_each_problem(site, call):
    site.put("a.csv", stock(nut=1, pin=2))
    site.run()
    assert call("check").stdout.count("  ok  ") == 3
    site.sql("DELETE FROM sales WHERE qty = 2")
    site.configure({"url": "nowhere"}, filter="qty >")
    lines = call("check", code=2).stdout.splitlines()
    problems = [line.split()[1] for line in lines if line.startswith("  problem")]
    assert problems == ["settings:", "source:", "target:"]


def test_a_file_that_no_run_has_seen_cannot_be_retracted(call):
    assert "nope.csv" in call("retract", "nope.csv", code=2).stderr


def test_a_closed_pipe_and_a_bare_locale_give_no_traceback(site):
    for number in range(1500):
        site.put(f"销售{number}.csv", "")
    environment = {"PATH": os.environ["PATH"], "LC_ALL": "C", "PYTHONIOENCODING": "ascii"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [FILELOOP, "status"], cwd=site.folder, env=environment, **pipes
    ) as status:
        assert b"waiting" in status.stdout.readline() + status.stdout.readline()
        status.stdout.close()
        assert status.stderr.read() == b""
