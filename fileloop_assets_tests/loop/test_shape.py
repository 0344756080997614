import pickle
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from fileloop_assets.errors import SettingsError
from fileloop_assets.loop.shape import Input, check_steps, shape_files
from fileloop_assets.loop.transform import transform_fingerprint
from fileloop_assets.shaping.batch import Batch
from fileloop_assets_tests.pipelines import make_pipeline
from fileloop_assets_tests.shaping.loading import good, load, refusal

PIVOT = {"names_from": "metric", "values_from": "value"}
GOOD = "shop,metric,value\nn,a,1\nn,b,2\n"


@pytest.fixture
def own_code(tmp_path, monkeypatch):
    """Writes the body of the user's function, and gives the setting that names it."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(body):
        (tmp_path / "own_steps.py").write_text(f"import polars as pl\ndef step(frame):\n {body}\n")
        return "own_steps:step"

    yield write
    sys.modules.pop("own_steps", None)


def test_bad_files_stop_only_themselves_and_are_found_in_few_tries(tmp_path, monkeypatch):
    tries = []
    chunks = Batch.chunks
    monkeypatch.setattr(Batch, "chunks", lambda self: tries.append(1) or chunks(self))
    files = {f"{at}.csv": GOOD for at in range(64)}
    files |= {"7.csv": GOOD + "n,a,3\n", "9.csv": b"\xff", "11.csv": b"PK\x03\x04 cut off"}
    loaded = load(tmp_path, files, pivot=PIVOT)
    assert {name: loaded.shaped[name].readable for name in loaded.refused} == {
        "7.csv": True,
        "9.csv": False,
        "11.csv": False,
    }
    assert loaded.rows == [("n", 1, 2)] * 61
    assert len(tries) < 16


def test_like_files_share_a_chunk_and_their_columns_even_when_pickled(tmp_path):
    loaded = good(tmp_path, {"a.csv": GOOD, "b.csv": GOOD}, pivot=PIVOT)
    first, second = pickle.loads(pickle.dumps(list(loaded.shaped.values())))
    assert (loaded.chunks, first.columns is second.columns) == (1, True)


def test_a_panic_refuses_the_file(tmp_path, monkeypatch):
    def panic(*_):
        raise pl.exceptions.PanicException("index out of bounds")

    monkeypatch.setattr("fileloop_assets.shaping.steps.pivoted", panic)
    assert "PanicException" in load(tmp_path, GOOD, pivot=PIVOT).refused["a.csv"]


def test_a_failure_to_keep_rows_is_not_blamed_on_the_file(tmp_path):
    def keep(_):
        raise RuntimeError("disk full")

    (tmp_path / "kept").write_text(GOOD)
    with pytest.raises(RuntimeError, match="disk full"):
        shape_files([Input("a.csv", tmp_path / "kept")], make_pipeline(tmp_path), keep)


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ({"filter": "qty >"}, "filter"),
        ({"filter": "1); DROP TABLE x"}, "filter"),
        ({"columns": {"derive": {"x": "nosuch(1)"}}}, "columns.derive.x"),
        (
            {"overrides": [{"match": "a*", "columns": {"derive": {"x": "("}}}]},
            "overrides[0].columns.derive.x",
        ),
        ({"read": {"date_format": "%Q"}}, "read.date_format"),
        ({"read": {"date_format": "dd/mm/yyyy"}}, "read.date_format"),
        ({"transform": "no_such_module:step"}, "transform"),
    ],
)
def test_a_mistake_that_no_file_gets_past_names_its_key(tmp_path, settings, key):
    with pytest.raises(SettingsError) as caught:
        check_steps(make_pipeline(tmp_path, **settings))
    assert str(caught.value).startswith(f"pipelines.sales.{key}:")


def test_a_missing_function_is_a_mistake_in_the_settings(tmp_path, own_code):
    own_code("return frame")
    with pytest.raises(SettingsError, match='no function "other"'):
        check_steps(make_pipeline(tmp_path, transform="own_steps:other"))


def test_a_transform_gets_one_typed_file_at_a_time(tmp_path, own_code):
    transform = own_code("return frame.lazy().with_columns(Share=pl.col('n') / pl.col('n').sum())")
    files = {"a.csv": "n;v\n1,5;1.10\n10,5;x\n", "b.csv": "n,v\n2,1.10\n"}
    loaded = good(tmp_path, files, transform=transform)
    assert loaded.rows == [(1.5, "1.10", 0.125), (10.5, "x", 0.875), (2, "1.10", 1)]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return 1 / 0", "ZeroDivisionError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("return None", "polars frame"),
        ("return frame.select(pl.col('value').implode())", "cannot hold"),
    ],
)
def test_a_transform_that_fails_refuses_the_file(tmp_path, own_code, body, words):
    assert words in refusal(tmp_path, GOOD, transform=own_code(body))


def test_an_edited_transform_is_picked_up_and_changes_the_fingerprint(tmp_path, own_code):
    prints = set()
    for count in (1, 2):
        transform = own_code(f"return frame.head({count})")
        assert len(good(tmp_path, GOOD, transform=transform).rows) == count
        prints.add(transform_fingerprint(make_pipeline(tmp_path, transform=transform)))
    assert len(prints) == 2
    assert transform_fingerprint(make_pipeline(tmp_path)) == ""


def test_the_fingerprint_runs_no_code_and_imports_no_polars(tmp_path):
    (tmp_path / "own").mkdir()
    for name in ("__init__.py", "steps.py"):
        (tmp_path / "own" / name).write_text("raise SystemExit(1)")
    code = (
        "import sys, pathlib\n"
        "from fileloop_assets.loop.transform import transform_fingerprint\n"
        "from fileloop_assets_tests.pipelines import make_pipeline\n"
        "transform_fingerprint(make_pipeline(pathlib.Path(sys.argv[1]), transform='own.steps:f'))\n"
        "sys.exit('polars' in sys.modules)"
    )
    root = Path(__file__).parents[2]
    assert subprocess.run([sys.executable, "-c", code, tmp_path], cwd=root).returncode == 0
