"""A merged .csv, .parquet or .xlsx file as the target."""

import csv
import io
import os
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fileloop_assets.errors import TargetError
from fileloop_assets.targets import writers
from fileloop_assets_tests.targets.tables import OWNER, Site, history_row

N, T = {"n": "bigint"}, {"t": "text"}
TYPED = {
    "boolean": True,
    "bigint": -5,
    "double": 0.1 + 0.2,
    "decimal(9,2)": Decimal("1.50"),
    "date": date(2026, 1, 2),
    "time": time(3, 4, 5),
    "timestamp": datetime(2026, 1, 2, 3, 4, 5, 6000),
    "timestamptz": datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC),
}


@pytest.fixture
def merged(tmp_path):
    return Site(tmp_path, "out/merged.csv")


def text_of(site):
    return (site.folder / site.url).read_text(encoding="utf-8")


def sheet_of(site):
    return list(openpyxl.load_workbook(site.folder / site.url).active.iter_rows())


def load_every_type(site):
    site.load({"a": {kind: [one] for kind, one in TYPED.items()}}, {kind: kind for kind in TYPED})


def test_rows_stand_in_file_order_whatever_the_order_of_arrival(merged):
    merged.load({"c": {"n": [3, 1, 2]}, "a": {"n": [9]}}, N)
    merged.configure(key="n").load({"b": {"n": [8, 1, 7]}, "a": {"n": [6, 5]}}, day=-1)
    assert text_of(merged) == "n,_file\n6,a\n5,a\n8,b\n7,b\n3,c\n1,c\n2,c\n"
    assert merged.target.head(1) == (["n", "_file"], [(6, "a")], 7)
    assert merged.target.state().columns == N
    assert {one.name for one in merged.folder.glob("out/*")} == {".merged.csv.duckdb", "merged.csv"}


def test_csv_spells_every_type_in_full(merged):
    load_every_type(merged)
    assert text_of(merged).splitlines()[1] == (
        "true,-5,0.30000000000000004,1.50,2026-01-02,03:04:05,2026-01-02 03:04:05.006,"
        "2026-01-02 03:04:05+00:00,a"
    )


def test_parquet_keeps_every_type_and_may_be_empty(tmp_path):
    site = Site(tmp_path, "merged.parquet")
    load_every_type(site)
    assert pl.read_parquet(tmp_path / site.url).rows(named=True) == [{**TYPED, "_file": "a"}]
    site.load(remove=[("a", 1)])
    assert pl.read_parquet(tmp_path / site.url).shape == (0, len(TYPED) + 1)


@settings(max_examples=10)
@given(
    texts=st.lists(st.text('a,;"\r\n\t¦销 '), min_size=1),
    separator=st.sampled_from(",;\t¦"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "gb18030"]),
)
def test_any_text_reads_back_from_a_csv(tmp_path_factory, texts, separator, encoding):
    site = Site(tmp_path_factory.mktemp("merged"), "m.csv")
    site.configure(separator=separator, encoding=encoding, as_written=True, escape_formulas=False)
    site.load({"a": {"t": texts, "_sheet": ["s"] * len(texts)}}, T | {"_sheet": "text"})
    text = (site.folder / "m.csv").read_bytes().decode(encoding)
    found = list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))
    assert found == [["t"], *([one] for one in texts)]


def test_as_written_keeps_the_first_spelling_of_a_header(merged):
    merged.configure(as_written=True)
    merged.load({"a": {"t": ["007"]}}, T, headers={"t": "T "})
    merged.load({"b": {"t": ["1,0"]}}, headers={"t": "t"})
    assert text_of(merged) == 'T \n007\n"1,0"\n'


def test_csv_escapes_what_a_spreadsheet_would_run_but_not_numbers(merged):
    running = ["=1+1", "+a", "-1+cmd", "@x", " =1", "\tx", "-1-1"]
    harmless = ["-5", "+1.5e3", "-1,200.50", "-", "-5%", "a=b"]
    merged.load({"=f": {"=h": running + harmless}}, {"=h": "text"})
    header, *rows = csv.reader(io.StringIO(text_of(merged)))
    assert header == ["'=h", "_file"]
    assert rows == [[one, "'=f"] for one in [f"'{one}" for one in running] + harmless]


def test_text_outside_the_encoding_rejects_its_file_or_the_setting(merged):
    merged.configure(encoding="cp1252")
    files = {"a": {"t": ["é"]}, "b": {"t": ["销"]}, "c": {"售": ["x"]}}
    reasons = merged.offer(files, T | {"售": "text"})
    assert sorted(reasons) == ["b", "c"]
    assert all("target.encoding" in reason for reason in reasons.values())
    merged.configure().load({"b": files["b"]}, T)
    with pytest.raises(TargetError, match=r'"销".*target\.encoding'):
        merged.configure(encoding="cp1252").load()
    assert text_of(merged) == "t,_file\n销,b\n"


def test_xlsx_never_runs_links_or_rounds(tmp_path):
    site = Site(tmp_path, "merged.xlsx")
    texts = ["=1+1", "{=A1}", "https://example.com", "<r><t>x</t></r>", "007"]
    values = {
        "=t": texts,
        "n": [10**15 + 1, 10**15 - 1, None, None, None],
        "x": [0.1 + 0.2, 1e300, float("inf"), None, None],
        "d": [Decimal("1234567890123456.78"), Decimal("1.50"), None, None, None],
        "day": [date(1899, 1, 1), date(2026, 1, 2), None, None, None],
    }
    types = {"=t": "text", "n": "bigint", "x": "double", "d": "decimal(20,2)", "day": "date"}
    site.load({"a": values}, types)
    rows = sheet_of(site)
    assert [[cell.value for cell in row[:5]] for row in rows[:4]] == [
        list(types),
        ["=1+1", "1000000000000001", 0.1 + 0.2, "1234567890123456.78", "1899-01-01"],
        ["{=A1}", 10**15 - 1, 1e300, 1.5, datetime(2026, 1, 2)],
        ["https://example.com", None, "inf", None, None],
    ]
    assert [(row[0].value, row[0].data_type, row[0].hyperlink) for row in rows] == [
        (text, "s", None) for text in ["=t", *texts]
    ]
    assert list(site.offer({"long": {"=t": ["x" * 32_768]}})) == ["long"]


def test_xlsx_keeps_times(tmp_path):
    site = Site(tmp_path, "merged.xlsx")
    load_every_type(site)
    found = dict(zip(TYPED, (cell.value for cell in sheet_of(site)[1]), strict=False))
    as_cells = {"date": datetime(2026, 1, 2), "timestamptz": "2026-01-02 03:04:05+00:00"}
    assert found == TYPED | as_cells


def test_more_rows_than_a_sheet_holds_change_nothing(tmp_path):
    site = Site(tmp_path, "merged.xlsx")
    site.load({"a": {"n": [1]}}, N)
    before = site.target.state()
    with pytest.raises(TargetError, match="1,048,576 rows") as caught:
        site.load({"b": {"n": range(writers.SHEET_ROWS - 1)}})
    assert not caught.value.retryable
    assert (site.target.state(), len(sheet_of(site))) == (before, 2)


def test_the_file_is_written_only_when_it_is_behind(merged):
    path = merged.folder / merged.url
    merged.load(history=[history_row("a", 0, "waiting")])
    assert not path.exists()
    merged.load({"a": {"n": [1]}}, N)
    os.utime(path, (1, 1))
    merged.load(history=[history_row("b", 1, "failed")])
    assert (path.stat().st_mtime, merged.target.state().outdated) == (1, False)
    for upset in (path.unlink, lambda: merged.configure(separator=";")):
        upset()
        assert merged.target.state().outdated
        merged.load()
        assert not merged.target.state().outdated
    assert text_of(merged) == "n;_file\n1;a\n"


def test_a_file_held_open_is_retryable_and_written_by_the_next_commit(merged, monkeypatch):
    def held(self, target):
        raise PermissionError(13, "Access is denied")

    merged.configure(wait=False).load({"a": {"n": [1]}}, N)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", held)
        for name in "bc":
            with pytest.raises(TargetError, match="Excel") as caught:
                merged.load({name: {"n": [2]}})
    state = merged.target.state()
    assert (caught.value.retryable, state.outdated, state.owner) == (True, True, OWNER)
    assert text_of(merged) == "n,_file\n1,a\n"
    merged.load()
    assert text_of(merged) == "n,_file\n1,a\n2,b\n2,c\n"


@pytest.mark.parametrize("written_before", [False, True])
def test_a_file_that_fileloop_did_not_write_needs_clear(merged, written_before):
    path = merged.folder / merged.url
    path.parent.mkdir()
    if written_before:
        merged.load({"a": {"n": [0]}}, N)
    path.write_text("mine\n")
    state = merged.target.state()
    assert (state.has_table, state.has_rows, state.owner) == (True, True, None)
    with pytest.raises(TargetError, match=r"target\.existing_rows"):
        merged.load({"a": {"n": [1]}}, N)
    assert text_of(merged) == "mine\n"
    merged.load({"a": {"n": [1]}}, N, clear=True)
    assert (text_of(merged), merged.target.state().owner) == ("n,_file\n1,a\n", OWNER)
