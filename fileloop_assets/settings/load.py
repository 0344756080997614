"""Reads fileloop.yaml, and turns any mistake in it into one message with the key's path."""

import difflib
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from fileloop_assets.errors import SettingsError
from fileloop_assets.settings.model import Settings
from fileloop_assets.settings.project import Project

CONFIG_NAME = "fileloop.yaml"
CONFIG_VARIABLE = "FILELOOP_CONFIG"

_Path = Sequence[str | int]
_UNSET = ("", "~", "null")
_PLAIN_WORDS = {
    "missing": "is required",
    "model_type": "must be a group of settings (key: value)",
    "dict_type": "must be a group of settings (key: value)",
    "string_type": 'must be text; put it in quotes if it starts with "{" or "["',
    "too_short": "cannot be empty",
    "string_too_short": "cannot be empty",
    "bool_parsing": "must be true or false",
    "int_parsing": "must be a whole number",
    "float_parsing": "must be a number",
}
_EXAMPLES = {
    "schedule": '"0 6 * * *" (minute, hour, day, month, weekday)',
    "range": "A4:F",
    "cell": "B1",
    "transform": "module:function",
    "webhook": "https://…",
}


def load_project(path: Path) -> Project:
    """The project that a settings file, or the fileloop.yaml in a folder, describes."""
    if path.is_dir():
        path /= CONFIG_NAME
    try:
        node = yaml.compose(path.read_bytes(), Loader=yaml.BaseLoader)
        data = {} if node is None else with_variables(_plain(node, ()))
        return parse_project(data, path.absolute().parent)
    except FileNotFoundError:
        raise SettingsError(f"{path} does not exist. `fileloop init FOLDER` writes one.") from None
    except OSError as error:
        raise SettingsError(f"{path} cannot be read: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        # PyYAML's own text quotes the line, which may hold a password.
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise SettingsError(f"{path}{line}: not valid YAML: {error.problem}.") from None
    except yaml.YAMLError:
        raise SettingsError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from None


def parse_project(data: object, folder: Path) -> Project:
    """The project that plain data describes, in the shape of fileloop.yaml."""
    try:
        return Project(Settings.model_validate(data), folder)
    except ValidationError as error:
        # A misspelt key is the cause of the "missing" that comes with it.
        first = min(error.errors(), key=lambda one: one["type"] != "extra_forbidden")
        raise SettingsError(_message(first)) from None


def with_variables(data: object, path: _Path = ()) -> object:
    """The data with each `${NAME}` in its values read from the environment."""
    if isinstance(data, dict):
        return {key: with_variables(value, (*path, key)) for key, value in data.items()}
    if isinstance(data, list):
        return [with_variables(item, (*path, at)) for at, item in enumerate(data)]
    if isinstance(data, str):
        return re.sub(r"\$\{(\w+)\}", lambda found: _variable(found[1], path), data)
    return data


def _plain(node: yaml.Node, path: _Path) -> Any:
    """A YAML node as dicts, lists and the text that was typed, so that `no` stays "no"."""
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, (*path, at)) for at, item in enumerate(node.value)]
    if not isinstance(node, yaml.MappingNode):
        return node.value
    inherited: dict[str, Any] = {}
    own: dict[str, Any] = {}
    for key_node, value in node.value:
        key = str(key_node.value)
        if key in own:
            raise SettingsError(f"{_dotted((*path, key))}: is set twice.")
        if key == "<<" and isinstance(value, yaml.MappingNode):
            inherited |= _plain(value, path)
        elif not (isinstance(value, yaml.ScalarNode) and not value.style and value.value in _UNSET):
            own[key] = _plain(value, (*path, key))
    return inherited | own


def _variable(name: str, path: _Path) -> str:
    if name not in os.environ:
        raise SettingsError(f"{_dotted(path)}: the environment variable {name} is not set.")
    return os.environ[name]


def _message(error: ErrorDetails) -> str:
    path, kind = error["loc"], error["type"]
    if kind == "extra_forbidden":
        known = _keys_at(path[:-1])
        near = difflib.get_close_matches(str(path[-1]).lower(), known, n=1, cutoff=0.5)
        hint = f'Did you mean "{near[0]}"?' if near else f"Here you can set: {', '.join(known)}."
        return f"{_dotted(path)}: is not a setting. {hint}"
    if kind == "string_pattern_mismatch":
        problem = f"must look like {_EXAMPLES[str(path[-1])]}"
    else:
        problem = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return f"{_dotted(path)}: {_PLAIN_WORDS.get(kind, problem)}."


def _keys_at(path: _Path) -> list[str]:
    section: type[BaseModel] = Settings
    in_mapping = False
    for step in path:
        if in_mapping or isinstance(step, int):
            in_mapping = False
            continue
        annotation = section.model_fields[step].annotation
        in_mapping = getattr(annotation, "__origin__", None) is dict
        section = _sections_in(annotation)[0]
    return list(section.model_fields)


def _sections_in(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [section for inner in get_args(annotation) for section in _sections_in(inner)]


def _dotted(path: _Path) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).replace(".[key]", "").removeprefix(".") or "the settings"
