"""Proposed settings, as plain data and as the text of a fileloop.yaml."""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import yaml

SCHEMA_PATH = ".fileloop/schema.json"
_INDENT = "  "


class Setting(NamedTuple):
    key: str
    """Within the pipeline: `overrides`, or a section and its key, such as `source.url`."""
    value: Any
    why: str = ""
    """A comment. It never holds users' text, in which a line break would end it."""
    settled: bool = True
    """If not, it is written as a comment for the user to decide."""


def as_data(settings: Iterable[Setting]) -> dict[str, Any]:
    """The settled settings, in the shape of one pipeline."""
    data: dict[str, Any] = {}
    for setting in settings:
        if setting.settled:
            section, key = setting.key.split(".")
            data.setdefault(section, {})[key] = setting.value
    return data


def as_yaml(name: str, settings: Sequence[Setting]) -> str:
    """Taking `# ` off the start of the open settings leaves a valid file."""
    lines = [f"# yaml-language-server: $schema={SCHEMA_PATH}", "pipelines:", f"  {_flow(name)}:"]
    sections: dict[str, list[Setting]] = {}
    for setting in settings:
        sections.setdefault(setting.key.partition(".")[0], []).append(setting)
    for section, own in sections.items():
        is_open = not any(setting.settled for setting in own)
        lines.append(f"{_INDENT * 2}{'# ' * is_open}{section}:")
        for setting in own:
            key = setting.key.partition(".")[2]
            line = f"{key}: {_flow(setting.value)}" if key else f"- {_flow(setting.value)}"
            lead = f"# {_INDENT}" if is_open else _INDENT + "# " * (not setting.settled)
            lines.append(_INDENT * 2 + lead + line + f"  # {setting.why}" * bool(setting.why))
    return "\n".join(lines) + "\n"


def _flow(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(one)}" for key, one in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    if not isinstance(value, str):
        return str(value).lower()
    # Quoted wherever any YAML reader could take it for something else, as with `no` and `2024`.
    if re.fullmatch(r"[\w./](?:[\w./@-]|:(?=[\w/]))*", value) and _is_read_as_text(value):
        return value
    style = "'" if value.isprintable() else '"'
    return yaml.safe_dump(value, default_style=style, allow_unicode=True, width=sys.maxsize).strip()


def _is_read_as_text(word: str) -> bool:
    return not re.match(r"\.?\d|\.+$|\.\.\.", word) and yaml.safe_load(word) == word
