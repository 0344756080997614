import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from fileloop_assets.cli.preview import preview
from fileloop_assets.errors import SettingsError

STOCK = "Stock\n\nItem;Price;Day\n[red]nut\x1b;1,5;31.01.2024\n"
SETTINGS = """
pipelines:
  stock:
    source: {url: inbox}
    columns: {from_path: '(?P<branch>\\w+)/', drop: [item, day]}
  other:
    source: {url: elsewhere}
    target: {table: other}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "stock[1].csv").write_text(STOCK)
    return tmp_path


def run(*words):
    return CliRunner().invoke(preview, words, catch_exceptions=False)


def test_the_table_shows_values_types_and_decisions_and_writes_nothing(folder):
    shown = run("stock[1].csv").stdout
    for words in ("stock[1].csv: 1 row", "semicolon", "header row: 3", "double", "[red]nut", "1.5"):
        assert words in shown
    assert "\x1b" not in shown
    assert [path.name for path in folder.iterdir()] == ["stock[1].csv"]


def test_a_wide_and_long_file_says_what_is_not_shown(folder):
    names = [f"column{at}" for at in range(30)]
    (folder / "wide.csv").write_text(",".join(names) + "\n" + ("1," * 29 + "1\n") * 25)
    shown = run("wide.csv").stdout
    assert "5 more rows" in shown
    assert all(name in shown for name in names)


def test_csv_and_json_are_for_pipes():
    assert run("stock[1].csv", "--format", "csv").stdout == (
        "item,price,day\n[red]nut\x1b,1.5,2024-01-31\n"
    )
    facts = json.loads(run("stock[1].csv", "--format", "json").stdout)
    assert facts["columns"] == {"item": "text", "price": "double", "day": "date"}
    assert facts["rows"][0]["day"] == "2024-01-31"


def test_a_refused_file_exits_1_with_the_reason(folder):
    (folder / "days.csv").write_text("job,day\na,03/04/2024\n")
    result = run("days.csv")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "read.date_order" in result.stderr


def test_the_pipeline_is_the_one_whose_source_holds_the_file(folder):
    (folder / "fileloop.yaml").write_text(SETTINGS)
    (folder / "inbox/leeds").mkdir(parents=True)
    (folder / "inbox/leeds/a.csv").write_text(STOCK)
    assert run("inbox/leeds/a.csv", "--format", "csv").stdout == "price,branch\n1.5,leeds\n"
    with pytest.raises(SettingsError, match="--pipeline"):
        run("stock[1].csv")
    assert run("stock[1].csv", "--pipeline", "other").exit_code == 0


def test_polars_loads_late_and_dagster_never():
    code = (
        "import sys\n"
        "from fileloop_assets.cli.preview import preview\n"
        "assert 'polars' not in sys.modules\n"
        "preview(['stock[1].csv'], standalone_mode=False)\n"
        "assert 'dagster' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0
