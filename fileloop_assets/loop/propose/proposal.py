"""Proposes a pipeline's settings from a source's listing and a sample of its files."""

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from fileloop_assets.errors import BadFile, SourceError
from fileloop_assets.loop.listing import Listing, list_source
from fileloop_assets.loop.opened import open_loop
from fileloop_assets.loop.preview import Preview, preview_file
from fileloop_assets.loop.propose.doubts import open_settings, suggested
from fileloop_assets.loop.propose.paths import control_settings, date_settings, prose_globs
from fileloop_assets.loop.propose.pivot import pivot_settings
from fileloop_assets.loop.propose.source import names_for, source_url, without_secrets
from fileloop_assets.loop.propose.text import Setting, as_data, as_yaml
from fileloop_assets.names import column_name
from fileloop_assets.settings.load import parse_project, with_variables
from fileloop_assets.settings.model import Pipeline
from fileloop_assets.settings.patterns import matches
from fileloop_assets.settings.places import Target
from fileloop_assets.settings.project import Project
from fileloop_assets.sources import Entry, open_source

SAMPLE_FILES = 12
SAMPLE_BYTES = 100_000_000
_SAMPLE_ROWS = 20_000
_AS_TEXT = (Setting("columns.types", {"*": "text"}),)


@dataclass(frozen=True)
class Proposal:
    text: str
    """The settings file."""
    table: str
    files: int
    sampled: int
    columns: list[str]
    """Those that the sampled files give."""
    notes: list[str]
    """What the user should know or decide before the first run."""


@dataclass(frozen=True)
class _Draft:
    """A pipeline in the making. `source` holds the real secrets, and is never written."""

    name: str
    folder: Path
    source: Mapping[str, Any]

    def project(self, settings: Iterable[Setting] = ()) -> Project:
        data = as_data(settings)
        data["source"] = {**data.get("source", {}), **self.source}
        return parse_project({"pipelines": {self.name: data}}, self.folder)

    def pipeline(self, settings: Iterable[Setting] = ()) -> Pipeline:
        return self.project(settings).pipelines[self.name]

    def listing(self, settings: Iterable[Setting] = ()) -> Listing:
        with open_loop(self.project(settings), self.name, dry=True, wait=False) as loop:
            return list_source(loop)


def propose(address: str, folder: Path, options: Mapping[str, str]) -> Proposal:
    """Settings for a file in `folder`. Nothing is written there, or to the source."""
    url = source_url(address, folder)
    real: Any = with_variables({"url": url, "options": dict(options)}, ("source",))
    name, table = names_for(real["url"], folder)
    draft = _Draft(name, folder, real)
    entries, settings, notes = _survey(draft)
    with tempfile.TemporaryDirectory(prefix="fileloop-") as scratch:
        sample, unfetched = _fetched(draft, spread(entries), Path(scratch))
        texts = [_tried(draft, _AS_TEXT, *one, _SAMPLE_ROWS)[0] for one in sample.items()]
        readable = [found.frame for found in texts if found]
        pivot, pivot_notes = pivot_settings(readable)
        if entries:
            settings += date_settings([entry.file for entry in entries], _taken(readable, pivot))
        tried = {
            file: _tried(draft, settings + pivot, file, path, 0) for file, path in sample.items()
        }
    messages = {file: said for file, (_, said) in tried.items()}
    doubts, doubt_notes = open_settings(messages, len(sample))
    previews = {file: found for file, (found, _) in tried.items() if found}
    if entries and not sample and not unfetched:
        notes.append("The files are too large to sample. `fileloop run --dry-run` tries them.")
    place, secret_notes = without_secrets(name, url, options)
    target = [Setting("target.url", Target().url, "or postgresql://, mysql://, merged.xlsx")]
    if table != name:
        target.append(Setting("target.table", table))
    notes += _strangers(previews, draft.pipeline(settings))
    notes += unfetched + doubt_notes + pivot_notes + secret_notes
    columns = list(dict.fromkeys(key for found in previews.values() for key in found.columns))
    text = as_yaml(name, place + settings + doubts + pivot + target)
    return Proposal(text, table, len(entries), len(sample), columns, notes)


def spread(entries: Sequence[Entry]) -> list[Entry]:
    """A sample that runs from the first name to the last, within SAMPLE_FILES and SAMPLE_BYTES."""
    small = [entry for entry in entries if entry.size <= SAMPLE_BYTES // SAMPLE_FILES]
    pool = small or [entry for entry in entries if entry.size <= SAMPLE_BYTES]
    largest = max((entry.size for entry in pool), default=0)
    count = min(len(pool), SAMPLE_FILES, SAMPLE_BYTES // max(largest, 1))
    return [pool[at * (len(pool) - 1) // max(count - 1, 1)] for at in range(count)]


def _survey(draft: _Draft) -> tuple[list[Entry], list[Setting], list[str]]:
    """The data files, the source settings that find them, and notes."""
    recursive = Setting("source.recursive", True, "sub-folders too")
    settings, notes = [], []
    listing = deep = draft.listing()
    with suppress(SourceError):  # a sub-folder that cannot be listed, such as lost+found
        deep = draft.listing([recursive])
    prose = tuple(prose_globs(list(deep.files)))
    files = [file for file in listing.files if not matches(file, prose)]
    if below := [file for file in deep.files if "/" in file and not matches(file, prose)]:
        # Beside files at the top, a sub-folder often holds old copies of them.
        settings.append(recursive._replace(settled=not files))
        if files:
            notes.append(
                f"Files in sub-folders, such as {below[0]}, are left out. "
                "Set source.recursive to load them too."
            )
        else:
            listing, files = deep, below
    if any(matches(file, prose) for file in listing.files):
        settings.append(Setting("source.exclude", list(prose), "not data"))
    if not files:
        notes.append("There is no spreadsheet or delimited text there yet, so nothing is proposed.")
    control, control_notes = control_settings(files, listing.left_out)
    return [listing.files[file].entry for file in files], settings + control, notes + control_notes


def _fetched(
    draft: _Draft, entries: Sequence[Entry], scratch: Path
) -> tuple[dict[str, Path], list[str]]:
    paths, faults = {}, []
    with closing(open_source(draft.pipeline())) as source:
        for at, entry in enumerate(entries):
            try:
                with (path := scratch / str(at)).open("wb") as sink:
                    if source.fetch(entry, sink):
                        paths[entry.file] = path
                    else:
                        faults.append(f"{entry.file} is still changing, so it was not read.")
            except BadFile as fault:
                faults.append(str(fault) if entry.file in str(fault) else f"{entry.file}: {fault}")
    return paths, faults


def _tried(
    draft: _Draft, settings: Sequence[Setting], file: str, path: Path, rows: int
) -> tuple[Preview | None, list[str]]:
    """The file, and all that a load would say. A refusal's cure is tried, to find the next one."""
    cures: dict[str, Setting] = {}
    messages: list[str] = []
    while True:
        found = preview_file(path, file, draft.pipeline([*settings, *cures.values()]), rows)
        if isinstance(found, Preview):
            return found, [*messages, *found.shaped.notes]
        messages.append(found.reason)
        cure = suggested(found.reason)
        # An encoding is never tried: a wrong one reads without complaint, as nonsense.
        if cure is None or cure.key in cures or cure.key == "read.encoding":
            return None, messages
        cures[cure.key] = cure._replace(settled=True)


def _taken(frames: Sequence[pl.DataFrame], pivot: Sequence[Setting]) -> set[str]:
    """The names that the files' own columns have, before the pivot and after it."""
    key = next((one.value for one in pivot if one.key == "pivot.names_from"), None)
    names = {name for frame in frames for name in frame.columns}
    for frame in frames:
        if isinstance(key, str) and key in frame.columns:
            names.update(map(column_name, frame[key].drop_nulls().unique()))
    return names


def _strangers(previews: Mapping[str, Preview], pipeline: Pipeline) -> list[str]:
    """A note if two of the files seem to belong in different tables."""
    own = {file: set(one.columns) - set(pipeline.columns.labels) for file, one in previews.items()}
    first = next(iter(own), "")
    for file, names in own.items():
        if not names & own[first] and file != first:
            return [
                f"{first} and {file} share no column. Give each kind of file a pipeline of its "
                "own, with source.include."
            ]
    return []
