"""Finds the user's `transform: module:function`, and tells when its source has changed."""

import hashlib
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from fileloop_assets.errors import SettingsError
from fileloop_assets.settings.model import Pipeline

_loaded: dict[str, tuple[bytes, ModuleType]] = {}


def transform_fingerprint(pipeline: Pipeline) -> str:
    """A hash of the module's source, or "" if there is no transform. The module is not run."""
    return hashlib.sha256(_found(pipeline)[1]).hexdigest() if pipeline.transform else ""


def load_transform(pipeline: Pipeline) -> Callable[[Any], object] | None:
    """The function, from the module's source as it is now."""
    if not pipeline.transform:
        return None
    spec, source = _found(pipeline)
    origin = str(spec.origin)
    if origin not in _loaded or _loaded[origin][0] != source:
        _loaded[origin] = source, _executed(spec, source, pipeline)
    name = pipeline.transform.partition(":")[2]
    function: Callable[[Any], object] | None = getattr(_loaded[origin][1], name, None)
    if not callable(function):
        raise _mistake(pipeline, f'{origin} has no function "{name}"')
    return function


def _found(pipeline: Pipeline) -> tuple[ModuleSpec, bytes]:
    name = (pipeline.transform or "").partition(":")[0]
    PathFinder.invalidate_caches()
    top, *inner = name.split(".")
    spec = PathFinder.find_spec(top, [str(pipeline.folder), *sys.path])
    if spec is None and top:
        spec = find_spec(top)  # an editable install has a finder of its own
    for step in inner:
        folders = spec and spec.submodule_search_locations
        spec = PathFinder.find_spec(step, list(folders)) if folders else None
    if spec is None or not (spec.origin or "").endswith(".py"):
        raise _mistake(pipeline, f'there is no module "{name}" in {pipeline.folder} or installed')
    spec.name = name
    return spec, Path(str(spec.origin)).read_bytes()


def _executed(spec: ModuleSpec, source: bytes, pipeline: Pipeline) -> ModuleType:
    """Runs the source itself, since cached bytecode can miss an edit within the same second."""
    module = module_from_spec(spec)
    if (folder := str(pipeline.folder)) not in sys.path:
        sys.path.append(folder)  # for the module's own imports, at any time
    sys.modules.setdefault(spec.name, module)
    try:
        exec(compile(source, str(spec.origin), "exec"), module.__dict__)
    except (Exception, SystemExit) as error:
        problem = f"{spec.origin} cannot be imported: {type(error).__name__}: {error}"
        raise _mistake(pipeline, problem) from None
    return module


def _mistake(pipeline: Pipeline, problem: str) -> SettingsError:
    return SettingsError(f"pipelines.{pipeline.name}.transform: {problem}.")
