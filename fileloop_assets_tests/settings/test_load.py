"""fileloop.yaml arrives as typed, and a mistake in it gets one message with the key's path."""

import pytest

from fileloop_assets.errors import SettingsError
from fileloop_assets.settings.load import load_project
from fileloop_assets.settings.patterns import matches
from fileloop_assets.settings.secrets import public_url, scrub


def load(tmp_path, text, source="{url: inbox}"):
    path = tmp_path / "fileloop.yaml"
    path.write_text(f"pipelines:\n  sales:\n    source: {source}\n    {text}\n", "utf-8")
    return load_project(path).pipelines["sales"]


def test_words_and_numbers_arrive_as_the_text_typed(tmp_path):
    read = load(tmp_path, "read: {sheet: 2024, null_values: [no, on, NULL, null, 1.10, 010]}").read
    assert (read.sheet, read.null_values) == (
        ("2024",),
        ("no", "on", "NULL", "null", "1.10", "010"),
    )


def test_column_names_match_as_headers_do(tmp_path):
    pivot = load(tmp_path, "pivot: {index: Net  Sales, names_from: ＫＥＹ, values_from: v}").pivot
    assert (pivot.index, pivot.names_from) == (("net_sales",), ("key",))


def test_variables_come_from_the_environment_and_anchors_merge(tmp_path, monkeypatch):
    monkeypatch.setenv("WHERE", "a: #b")
    text = "overrides: [{match: x, read: &r {encoding: gbk}}, {match: y, read: {<<: *r}}]"
    pipeline = load(tmp_path, text, '{url: "in/${WHERE}", recursive: yes, control_file: }')
    assert (pipeline.source.url, pipeline.source.recursive) == ("in/a: #b", True)
    assert [pipeline.rules_for(file)[0].encoding for file in "yz"] == ["gbk", "utf-8"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pivt: {}", 'sales.pivt: is not a setting. Did you mean "pivot"?'),
        ("overrides: [{match: a, read: {encodng: x}}]", "overrides[0].read.encodng: is not a set"),
        ("pivot: {names_from: a}", "sales.pivot.values_from: is required"),
        ("pivot: {names_from: a, values_from: b, aggregate: avg}", "aggregate: must be 'none'"),
        ("pivot: yes", "sales.pivot: must be a group of settings"),
        ("read: {encoding: klingon}", 'read.encoding: "klingon" is not an encoding'),
        ("read: {header_row: x}", "read.header_row[0]: must be a whole number"),
        ("read: {range: everything}", "read.range: must look like A4:F"),
        ("columns: {types: {a: money}}", 'columns.types.a: "money" is not a type'),
        ("columns: {from_path: '('}", "columns.from_path: is not a regular expression"),
        ("columns: {from_path: 'a.*'}", "needs a named group"),
        ("expect: {per: month}", 'expect.per names "month"'),
        ("timezone: Mars/Base", "sales.timezone"),
        ("target: {url: warehouse}", "sales.target: url must be a database URL"),
        ("target: {url: '${NOT_SET}'}", "target.url: the environment variable NOT_SET is not set"),
        ("source: {url: other}", "sales.source: is set twice"),
        ("read: [unclosed", "not valid YAML"),
        ("filter: a\n  b: {source: {url: x}, target: {table: SALES}}", 'pipeline "sales" also'),
        ("filter: a\n  my sales: {source: {url: x}}", "cannot name a pipeline"),
    ],
)
def test_a_mistake_is_named_by_its_path(tmp_path, text, message):
    with pytest.raises(SettingsError) as caught:
        load(tmp_path, text)
    assert message in str(caught.value)


@pytest.mark.parametrize("mode", ["archive", "delete"])
def test_taking_files_away_demands_an_explicit_on_change(tmp_path, mode):
    with pytest.raises(SettingsError, match="needs on_change"):
        load(tmp_path, "", f"{{url: inbox, after_load: {mode}}}")


@pytest.mark.parametrize("source", ['{url: "sftp://u:hunter2@h/in', "{url: [hunter2]}"])
def test_a_message_about_the_settings_quotes_no_secret(tmp_path, source):
    with pytest.raises(SettingsError) as caught:
        load(tmp_path, "", source)
    assert "hunter2" not in str(caught.value)


def test_secrets_are_starred_out():
    url = "postgresql://me:p@ss%2Fword@host:5432/db?sslmode=require&password=two"
    assert public_url(url) == "postgresql://me:***@host:5432/db?sslmode=require&password=***"
    options = {"client_kwargs": {"aws_secret_access_key": "three"}, "passive": "true"}
    assert scrub("p@ss/word two three true", url, options) == "*** *** *** true"


@pytest.mark.parametrize(
    ("file", "glob", "fits"),
    [
        ("2026/SALES.CSV", "sales*.csv", True),
        ("2026/a.csv", "2026/*.csv", True),
        ("a[1].csv", "a[1].csv", True),
        ("cafe\u0301.csv", "caf\u00e9*", True),
        ("a.csv.bak", "*.csv", False),
    ],
)
def test_globs_fit_the_name_or_the_path_in_any_case(file, glob, fits):
    assert matches(file, (glob,)) == fits
