"""The docs describe the product as it is: every setting, command, snippet and link."""

import json
import os
import re
import subprocess
from pathlib import Path
from typing import get_args

import click
import pytest
import yaml
from pydantic import BaseModel

import fileloop_assets
from fileloop_assets.cli.main import main
from fileloop_assets.example import write_example
from fileloop_assets.settings.load import load_project
from fileloop_assets.settings.model import Pipeline, Settings
from fileloop_assets.settings.places import State
from fileloop_assets_tests.site import FILELOOP

ROOT = Path(__file__).parent.parent
PAGES = {path: path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
ALL_TEXT = "\n".join(PAGES.values())


def blocks(language):
    return [
        pytest.param(block, id=f"{path.name}-{at}")
        for path, text in sorted(PAGES.items())
        for at, block in enumerate(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL))
        if not re.match(r"# (?!fileloop\.yaml)\S+\.\w+", block)
    ]


def setting_names():
    names = [*Settings.model_fields, *(f"state.{key}" for key in State.model_fields)]
    for name, field in Pipeline.model_fields.items():
        kinds = [field.annotation, *get_args(field.annotation)]
        groups = [kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)]
        has_keys = groups and name != "overrides"
        names += [f"{name}.{key}" for key in groups[0].model_fields] if has_keys else [name]
    return [name for name in names if name != "state"]


def test_every_setting_has_a_row_in_a_table():
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", ALL_TEXT, re.MULTILINE))
    assert [name for name in setting_names() if f"`{name}`" not in first_cells] == []


def test_every_command_option_and_public_name_is_documented():
    words = [f"`{name}`" for name in fileloop_assets.__all__]
    for name, command in main.commands.items():
        assert command.help
        options = [one for one in command.params if isinstance(one, click.Option)]
        words += [f"fileloop {name}", *(option.opts[0] for option in options)]
    assert [word for word in words if word not in ALL_TEXT] == []


@pytest.mark.parametrize("snippet", blocks("yaml"))
def test_every_snippet_is_valid_settings(snippet, tmp_path, monkeypatch):
    for variable in re.findall(r"\$\{(\w+)\}", snippet):
        monkeypatch.setenv(variable, "https://set")
    data = yaml.load(snippet, yaml.BaseLoader)
    if "pipelines" not in data:
        data = {"pipelines": {"x": {**data, "source": {"url": "in", **data.get("source", {})}}}}
    (tmp_path / "fileloop.yaml").write_text(yaml.dump(data), "utf-8")
    assert load_project(tmp_path).pipelines


@pytest.mark.parametrize("snippet", blocks("python"))
def test_every_python_snippet_gives_definitions(snippet, tmp_path, monkeypatch):
    monkeypatch.chdir(write_example(tmp_path).parent)
    names = {}
    exec(snippet, names)
    assert names["defs"].resolve_job_def("sales_job").name == "sales_job"


def test_the_published_schema_is_current():
    """To renew it: fileloop schema > docs/fileloop.schema.json"""
    published = json.loads((ROOT / "docs" / "fileloop.schema.json").read_text("utf-8"))
    assert published == json.loads(json.dumps(Settings.model_json_schema()))


def test_every_link_leads_somewhere():
    broken = []
    for path, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            goal = (path.parent / target).resolve() if target else path
            headings = re.findall(r"^#+ (.*)", PAGES.get(goal, ""), re.MULTILINE)
            anchors = {re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings}
            if not goal.exists() or (anchor and anchor not in anchors):
                broken.append((path.name, target, anchor))
    assert broken == []


def test_the_readmes_commands_give_the_readmes_table(tmp_path):
    readme = PAGES[ROOT / "README.md"]
    write_example(tmp_path).unlink()
    # `dev` runs until it is stopped, and has tests of its own.
    shell = "".join(re.findall(r"```sh\n(.*?)```", readme, re.DOTALL))
    commands = re.findall(r"^fileloop (?!dev).*", shell, re.MULTILINE)
    assert len(commands) >= 4
    path = os.pathsep.join([str(Path(FILELOOP).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["sh", "-e", "-c", "\n".join(commands)],
        cwd=tmp_path,
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    shown = [set(line.split()) for line in done.stdout.splitlines()]
    promised = re.findall(r"(Leeds|York) +(\d+) +(\d+) +(sales_\S+)", readme)
    assert promised
    assert all(any(set(row) <= line for line in shown) for row in promised)
