"""`fileloop init`: what it proposes, what it leaves open, and that a run then gives the table."""

import json
import re

import pytest
import xlsxwriter
import yaml
from click.testing import CliRunner

from fileloop_assets.cli.main import main
from fileloop_assets.loop.propose.proposal import SAMPLE_BYTES, SAMPLE_FILES, spread
from fileloop_assets.loop.propose.source import without_secrets
from fileloop_assets.settings.load import load_project
from fileloop_assets.sources import Entry
from fileloop_assets_tests.servers.ftp import ftp_server
from fileloop_assets_tests.site import stock

LONG = "Store,Metric,Value\nLeeds,Revenue,10\nLeeds,Cost,4\nYork,Revenue,7\nYork,Cost,3\n"
PIVOT = {"index": ["store"], "names_from": "metric", "values_from": "value"}


@pytest.fixture
def new(site, monkeypatch):
    """A site with no settings, whose inbox is the folder "sales"."""
    site.config.unlink()
    site.inbox = site.inbox.rename(site.folder / "sales")
    monkeypatch.chdir(site.folder)
    return site


def init(*words, code=0):
    done = CliRunner().invoke(main, ["init", *(words or ["sales"])], catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done.output


def written(site):
    [settings] = yaml.safe_load(site.config.read_text("utf-8"))["pipelines"].values()
    return settings


def uncomment(site):
    site.config.write_text(re.sub(r"(?m)^( +)# ", r"\1", site.config.read_text("utf-8")), "utf-8")


def load(site):
    data = yaml.safe_load(site.config.read_text("utf-8"))
    data["pipelines"]["sales"]["source"]["settle_seconds"] = 0
    site.config.write_text(json.dumps(data))
    site.run()


def test_long_files_in_sub_folders_load_pivoted_with_their_month(new):
    new.put("2025/sales_2026-01.csv", LONG)
    new.put("north/sales_2026-02.csv", "metric;store;value\nRevenue;Bath;2\nCost;Bath;1\n")
    new.put("README.txt", "Put the reports here.\n")
    assert "revenue, cost, month" in init()
    assert written(new)["pivot"] == PIVOT
    load(new)
    assert new.rows("month, store, revenue, cost") == [
        ("2026-01", "Leeds", 10, 4),
        ("2026-01", "York", 7, 3),
        ("2026-02", "Bath", 2, 1),
    ]
    assert set(new.states().values()) == {"loaded"}


def test_it_points_editors_at_the_schema_and_never_overwrites(new):
    init()
    before = new.config.read_text()
    path = before.splitlines()[0].removeprefix("# yaml-language-server: $schema=")
    assert "pipelines" in json.loads((new.folder / path).read_text())["properties"]
    new.put("a.csv", LONG)
    assert "already exists" in init(code=2)
    assert new.config.read_text() == before


def test_a_missing_folder_leaves_nothing_behind(new):
    assert "nowhere" in init("nowhere", code=2)
    assert [path.name for path in new.folder.iterdir()] == ["sales"]


@pytest.mark.parametrize(
    ("folder", "name", "table"),
    [
        ("Sales Reports (v1.2)", "sales_reports_v1_2", "sales_reports_v1_2"),
        ("销售数据", "files", "销售数据"),
        ("Umsätze", "umsatze", "umsätze"),
        ("2024", "2024", "2024"),
        ("null", "null", "null"),
        ("a: #b's", "a_b_s", "a_b_s"),
        ("${HOME}", "home", "home"),
        ("~", "files", "files"),
    ],
)
def test_any_folder_gives_a_valid_name_and_is_found_again(new, folder, name, table):
    new.put("a.csv", stock(nut=1))
    new.inbox.rename(new.folder / folder)
    assert "1 of 1 file" in init(folder)
    pipeline = load_project(new.config).pipelines[name]
    assert pipeline.table == table
    assert "source: 1 file" in CliRunner().invoke(main, ["check"]).output


@pytest.mark.parametrize(
    ("text", "pivot"),
    [
        ("metric,value\nsales,1\ncost,2\n", {**PIVOT, "index": []}),
        (
            "门店,指标,数值\n北京,收入,1\n北京,成本,2\n",
            {"index": ["门店"], "names_from": "指标", "values_from": "数值"},
        ),
        (
            "No,${x},*,Metric,Value\na,b,c,sales,1\na,b,c,cost,2\n",
            {**PIVOT, "index": ["no", "＄{x}", "*"]},
        ),
        (
            "store,metric,value,unit\na,sales,1,EUR\na,weight,2,kg\n",
            {**PIVOT, "names_from": ["metric", "unit"]},
        ),
        (
            "store,what,is\na,staff,7\na,opened,2020-05-06\nb,staff,2\nb,opened,2021-01-02\n",
            {"index": ["store"], "names_from": "what", "values_from": "is"},
        ),
        ("id,store,type,value\n1,a,sale,5\n2,a,refund,6\n3,b,sale,7\n4,b,refund,8\n", None),
        ("day,item,amount\nmon,nut,5\nmon,nut,6\nmon,pin,7\ntue,nut,8\n", None),
        ("store,metric,jan,feb\na,sales,1,2\na,cost,3,4\n", None),
        ("store,item,qty\na,nut,1\na,pin,2\nb,nut,3\nb,pin,4\n", None),
        ("store,metric,value,note\na,sales,1,\na,cost,2,late\nb,sales,3,\nb,cost,4,\n", None),
        (stock(nut=1, pin=2), None),
    ],
)
def test_only_key_value_tables_are_pivoted(new, text, pivot):
    new.put("a.csv", text)
    output = init()
    assert written(new).get("pivot") == pivot
    assert "a.csv" not in output


def test_an_aggregate_is_never_guessed(new):
    new.put("a.csv", LONG + "York,Cost,2\n")
    assert "pivot.aggregate" in init()
    assert "pivot" not in written(new)
    uncomment(new)
    load(new)
    assert new.rows("store, cost") == [("Leeds", 4), ("York", 5)]


@pytest.mark.parametrize(
    ("names", "column", "values"),
    [
        (["a+(1) 2026-01-31.csv", "b_2026-02-01.csv"], "date", ["2026-01-31", "2026-02-01"]),
        (["s123456789_20260131.csv"], "date", ["20260131"]),
        (["03-04-2026.csv"], "date", ["03-04-2026"]),
        (["s_2026.10.csv"], "file_month", ["2026.10"]),
        (["2026-01/report.csv", "2026-02/report.csv"], "file_month", ["2026-01", "2026-02"]),
        (["order_88410233.csv"], None, None),
        (["s_2026-01.csv", "s_final.csv"], None, None),
    ],
)
def test_a_date_in_every_name_becomes_a_column(new, names, column, values):
    for name in names:
        new.put(name, "month,qty\nMay,1\n")
    init()
    load(new)
    assert list(new.types()) == ["month", "qty", *filter(None, [column])]
    if column:
        assert new.rows(f"{column}::text") == [(value,) for value in values]


def test_companions_are_waited_for_only_if_every_file_has_one(new):
    for name in ("a.csv", "b.csv"):
        new.put(name, stock(nut=1))
    new.put("a.csv.md5", f"{'0' * 32}  a.csv\n")
    assert "1 of 2" in init()
    assert "control_file" not in written(new)["source"]
    new.config.unlink()
    new.put("b.csv.MD5", f"{'0' * 32}  b.csv\n")
    init()
    load(new)
    assert all("says md5 is 000" in row.reason for row in new.status().values())


def test_old_copies_in_a_sub_folder_are_not_loaded_unasked(new):
    new.put("a.csv", stock(nut=1))
    new.put("old/a.csv", stock(nut=1))
    assert "old/a.csv" in init()
    load(new)
    assert new.rows() == [("nut", 1)]


@pytest.mark.parametrize(
    ("data", "setting", "rows"),
    [
        (stock(café=1).encode("cp1252"), "encoding", [("café", "1")]),
        (stock(nut="03/04/2026"), "date_order", [("nut", "2026-04-03")]),
        (stock(nut='"1,200"'), "decimal", [("nut", "1200")]),
        (stock(nut=1, pin=2, Total=3), "footer_rows", [("nut", "1"), ("pin", "2")]),
    ],
)
def test_what_the_files_leave_open_is_shown_and_left_as_a_comment(new, data, setting, rows):
    new.put("a.csv", data)
    assert f"read.{setting}" in init()
    assert "read" not in written(new)
    uncomment(new)
    load(new)
    assert new.rows("item, qty::text") == rows


def test_one_open_question_does_not_hide_the_next_or_the_pivot(new):
    new.put("a.csv", "day,metric,value\n03/04/2026,sales,5\n03/04/2026,cost,2\nTotal,,7\n")
    init()
    uncomment(new)
    load(new)
    assert new.rows("day::text, sales, cost") == [("2026-04-03", 5, 2)]


def test_secrets_in_options_and_in_a_store_url_become_variables():
    options = {"secret": "s3cret", "host_key": "SHA256:abc", "token": "${MINE}"}
    settings, notes = without_secrets("sales", "smb://me:hunter2@server/share", options)
    assert [setting.value for setting in settings] == [
        "smb://me:${SALES_SECRET_1}@server/share",
        {**options, "secret": "${SALES_SECRET}"},
    ]
    assert len(notes) == 2


def test_a_setting_for_some_files_is_offered_as_an_override(new):
    new.put("[a] no.csv", stock(café=1).encode("cp1252"))
    new.put("b.csv", stock(thé=2))
    init()
    uncomment(new)
    load(new)
    assert new.rows() == [("café", 1), ("thé", 2)]


def test_unread_sheets_are_named(new):
    with xlsxwriter.Workbook(new.inbox / "a.xlsx") as book:
        for name in ("North", "South"):
            book.add_worksheet(name).write_column(0, 0, ["qty", 1])
    assert '"South"' in init()
    uncomment(new)
    load(new)
    assert new.rows("_sheet") == [("North",), ("South",)]


def test_a_password_becomes_a_variable(new, tmp_path, monkeypatch):
    with ftp_server(tmp_path / "ftp") as server:
        (server.root / "sales").mkdir()
        (server.root / "sales" / "a.csv").write_text(LONG)
        password = server.options["password"]
        output = init(server.url.replace("@", f":{password}@") + "/sales/")
        assert password not in output + new.config.read_text()
        assert "variable SALES_PASSWORD" in output
        monkeypatch.setenv("SALES_PASSWORD", password)
        assert load_project(new.config).pipelines["sales"].source.options == server.options
        assert "source: 1 file" in CliRunner().invoke(main, ["check"]).output


@pytest.mark.parametrize(("size", "count"), [(0, SAMPLE_FILES), (SAMPLE_BYTES // 3, 3)])
def test_the_sample_is_bounded_and_reaches_both_ends(size, count):
    entries = [Entry(f"{at:04}.csv", size, 0, "") for at in range(1000)]
    sample = spread(entries)
    assert (len(set(sample)), sample[0], sample[-1]) == (count, entries[0], entries[-1])
