"""The built wheel, away from the checkout: as a command, and inside someone's Dagster project."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from fileloop_assets_tests.site import stock

ROOT = Path(__file__).parents[1]

# It reads the table, and its name sorts first: only the dependency puts it after the summary.
USERS_ASSET = """
import dagster as dg, duckdb

def total_of(pipeline, database):
    @dg.asset(name=f"all_{pipeline}", deps=[[pipeline, "summary"]])
    def total():
        with duckdb.connect(database) as connection:
            (qty,) = connection.execute(f"SELECT sum(qty) FROM {pipeline}").fetchone()
        return dg.MaterializeResult(metadata={"qty": qty})
    return total

def totals(defs):
    result = defs.resolve_implicit_global_asset_job_def().execute_in_process()
    events = [event.materialization for event in result.get_asset_materialization_events()]
    return {e.asset_key.path[0]: e.metadata["qty"].value for e in events if "qty" in e.metadata}
"""


class Installed:
    """An environment with the wheel in it, which borrows this one's dependencies."""

    def __init__(self, folder):
        venv.create(folder, symlinks=os.name != "nt")
        paths = sysconfig.get_paths("venv", {"base": str(folder), "platbase": str(folder)})
        self.scripts, self.packages = Path(paths["scripts"]), Path(paths["purelib"])

    def install(self, wheel):
        pip = [sys.executable, "-m", "pip", "--python", self.scripts / "python"]
        run([*pip, "install", "--no-deps", "--no-index", wheel], wheel.parent)
        # The .pth files in a borrowed folder are not run, so the editable checkout stays unseen.
        (self.packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    def python(self, folder, code, **variables):
        """Run code, and return the JSON that it prints last."""
        output = run([self.scripts / "python", "-c", code], folder, **variables)
        return json.loads(output.splitlines()[-1])


def run(command, folder, **variables):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    done = subprocess.run(
        command, cwd=folder, env=environment | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    source = folder / "source"
    for name in ("fileloop_assets", "fileloop_assets_tests"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.cfg", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    run([sys.executable, "-m", "build", "--wheel", "--outdir", folder], source)
    shutil.rmtree(source)
    installed = Installed(folder / "environment")
    installed.install(next(folder.glob("*.whl")))
    return installed


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_the_wheel_has_every_module_and_its_types_but_no_tests(installed):
    def files(root):
        found = (root / "fileloop_assets").rglob("*")
        return {p.relative_to(root) for p in found if p.is_file() and p.suffix != ".pyc"}

    assert files(installed.packages) == files(ROOT)
    assert (installed.packages / "fileloop_assets/py.typed").is_file()
    assert not (installed.packages / "fileloop_assets_tests").exists()


def test_the_command_runs_the_job(installed, tmp_path):
    output = run([installed.scripts / "fileloop", "demo"], tmp_path)
    assert "added 4 files (12 rows)" in output
    assert "sales_2026-04.csv" in output


def test_definitions_from_a_file_and_from_typed_settings_merge_with_a_users(installed, tmp_path):
    files = {
        "filed/fileloop.yaml": "pipelines: {filed: {source: {url: inbox, settle_seconds: 0}}}",
        "filed/inbox/a.csv": stock(nut=1, pin=2),
        "typed/inbox/a.csv": stock(nut=10, pin=20),
    }
    write(tmp_path, files)
    code = f"""{USERS_ASSET}
import json, dagster_postgres, fileloop_assets
from fileloop_assets import Pipeline, Settings, Source, build_definitions

typed = Settings(pipelines={{"typed": Pipeline(source=Source(url="inbox", settle_seconds=0))}})
defs = dg.Definitions.merge(
    dg.Definitions(assets=[total_of(n, n + "/warehouse.duckdb") for n in ("filed", "typed")]),
    build_definitions("filed/fileloop.yaml"),
    build_definitions(typed, "typed"),
)
dg.Definitions.validate_loadable(defs)
print(json.dumps([fileloop_assets.__file__, totals(defs)]))
"""
    origin, totals = installed.python(tmp_path, code)
    assert Path(origin).is_relative_to(installed.packages)
    assert totals == {"all_filed": 3, "all_typed": 30}


PROJECT = """
[project]
name = "shop"

[tool.dg]
directory_type = "project"

[tool.dg.project]
root_module = "shop"
"""
COMPONENT = """
type: fileloop_assets.FileloopComponent
attributes:
  pipelines:
    stock:
      source:
        url: "{{ env.INBOX }}"
        settle_seconds: 0
      read:
        null_values: ["None", "1.50"]
      pivot:
      target:
        url: duckdb:///${DATABASE}
"""


def test_the_component_loads_from_defs_yaml_and_materializes(installed, tmp_path):
    files = {
        "pyproject.toml": PROJECT,
        "shop/__init__.py": "",
        "shop/defs/__init__.py": "",
        "shop/defs/files/defs.yaml": COMPONENT,
        "shop/defs/files/arrivals/a.csv": stock(nut=1, pin=2, bolt="None", nail="1.50"),
    }
    write(tmp_path, files)
    code = f"""{USERS_ASSET}
import json, pathlib

def load():
    return dg.load_from_defs_folder(path_within_project=pathlib.Path.cwd())

ours = dg.Definitions(assets=[total_of("stock", "shop/defs/files/stock.duckdb")])
found = totals(dg.Definitions.merge(ours, load()))
settings = pathlib.Path("shop/defs/files/defs.yaml")
settings.write_text(settings.read_text().replace("settle_seconds", "settle_second"))
try:
    load()
except Exception as error:
    print(json.dumps([found, str(error.__cause__ or error)]))
"""
    totals, mistake = installed.python(tmp_path, code, INBOX="arrivals", DATABASE="stock.duckdb")
    assert totals == {"all_stock": 3}
    assert "defs.yaml: pipelines.stock.source.settle_second: is not a setting. Did you" in mistake
