"""fileloop: a folder of Excel and CSV files becomes one database table.

The names here are the public ones. They load on first use, so that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fileloop_assets.errors import FileloopError
    from fileloop_assets.orchestration.build import build_definitions
    from fileloop_assets.orchestration.component import FileloopComponent
    from fileloop_assets.settings.model import Pipeline, Settings
    from fileloop_assets.settings.places import Source, Target
    from fileloop_assets.settings.reading import ColumnRules, Pivot, Read

__all__ = [
    "ColumnRules",
    "FileloopComponent",
    "FileloopError",
    "Pipeline",
    "Pivot",
    "Read",
    "Settings",
    "Source",
    "Target",
    "build_definitions",
]

_HOMES = {
    "ColumnRules": "settings.reading",
    "FileloopComponent": "orchestration.component",
    "FileloopError": "errors",
    "Pipeline": "settings.model",
    "Pivot": "settings.reading",
    "Read": "settings.reading",
    "Settings": "settings.model",
    "Source": "settings.places",
    "Target": "settings.places",
    "build_definitions": "orchestration.build",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
