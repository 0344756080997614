"""Fingerprints of the settings, by which a change to them is noticed."""

import hashlib
import json
from typing import Any, NamedTuple

from fileloop_assets.loop.transform import transform_fingerprint
from fileloop_assets.settings.model import Pipeline
from fileloop_assets.settings.secrets import public_url
from fileloop_assets.settings.values import Section


class Recipe(NamedTuple):
    shaping: str
    """Covers what decides a file's rows. When it changes, loaded files are loaded again."""
    judging: str
    """Also covers what can only refuse a file. When it changes, failed files are tried again."""


class Recipes:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._steps = _steps(pipeline)
        self._judges = [
            _dump(pipeline, "limits"),
            _dump(
                pipeline.source,
                "control_file",
                "control_patterns",
                "on_shrink",
                "replace_by",
                "on_change",
            ),
            _dump(pipeline.target, "table", "key", "encoding"),
            public_url(pipeline.target.url),
        ]
        self._known: dict[tuple[int, ...], Recipe] = {}

    def of(self, file: str) -> Recipe:
        overrides = self._pipeline.overrides_for(file) if self._pipeline.overrides else ()
        if overrides not in self._known:
            shaping = _digest([*map(_dump, self._pipeline.rules_for(file)), self._steps])
            self._known[overrides] = Recipe(shaping, _digest([shaping, self._judges]))
        return self._known[overrides]


def code_version(pipeline: Pipeline) -> str:
    """The fingerprint of everything that decides any file's rows."""
    return _digest([_dump(pipeline, "read", "columns", "overrides"), _steps(pipeline)])


def _steps(pipeline: Pipeline) -> object:
    return [
        _dump(pipeline, "filter", "unpivot", "pivot", "transform"),
        _dump(pipeline.target, "as_written"),
        transform_fingerprint(pipeline),
    ]


def _dump(section: Section, *keys: str) -> dict[str, Any]:
    # Leaving defaults out keeps fingerprints the same when a release adds a setting.
    return section.model_dump(mode="json", include=set(keys) or None, exclude_defaults=True)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]
