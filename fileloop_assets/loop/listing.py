"""Which of a source's files are data, and which companion goes with each."""

import glob
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fileloop_assets.errors import SettingsError
from fileloop_assets.loop.opened import Loop
from fileloop_assets.settings.patterns import matches
from fileloop_assets.sources.base import Entry

_NEVER_DATA = (
    "~$*",
    "*.part",
    "*.partial",
    "*.filepart",
    "*.crdownload",
    "*.download",
    "*.tmp",
    "*.temp",
    "*.uploading",
)


class Listed(NamedTuple):
    """A data file, with its companion if that has arrived."""

    entry: Entry
    companion: Entry | None = None
    own_companion: bool = False
    """Whether the companion speaks for this file alone, unlike a marker for a whole folder."""

    @property
    def stamps(self) -> tuple[str, str]:
        companion = self.companion if self.own_companion else None
        return self.entry.stamp, companion.stamp if companion else ""


@dataclass(frozen=True)
class Listing:
    files: Mapping[str, Listed]
    left_out: Mapping[str, str]
    """The other files that were seen, each with the reason."""


def list_source(loop: Loop) -> Listing:
    rules = loop.pipeline.source
    ours = _own_paths(loop)

    def descend(folder: str) -> bool:
        hidden = folder.rpartition("/")[2].startswith(".")
        return rules.recursive and not hidden and folder not in ours

    entries = sorted(loop.source.list(descend))
    companions = _companion_globs(rules.control_file)
    data, left_out = [], {}
    for entry in entries:
        name = entry.file.rpartition("/")[2]
        if name.startswith(".") or matches(name, _NEVER_DATA):
            left_out[entry.file] = "lock files, dot files and partial uploads are left out"
        elif entry.file in ours:
            left_out[entry.file] = "fileloop itself writes this file"
        elif matches(name, companions):
            left_out[entry.file] = "it is a companion, as source.control_file names them"
        elif not matches(entry.file, rules.include):
            left_out[entry.file] = "source.include does not match it"
        elif matches(entry.file, rules.exclude):
            left_out[entry.file] = "source.exclude matches it"
        else:
            data.append(entry)
    if rules.control_file is None:
        return Listing({entry.file: Listed(entry) for entry in data}, left_out)
    by_name = {entry.file.casefold(): entry for entry in entries}
    names = [companion_of(entry.file, rules.control_file).casefold() for entry in data]
    is_own = "{" in rules.control_file
    files = {
        entry.file: Listed(entry, by_name.get(name), is_own)
        for entry, name in zip(data, names, strict=True)
    }
    return Listing(files, left_out)


def companion_of(file: str, template: str) -> str:
    folder, slash, name = file.rpartition("/")
    unpacked = name[:-3] if name.lower().endswith(".gz") else name
    return folder + slash + template.format(name=name, stem=unpacked.rpartition(".")[0] or name)


def _companion_globs(template: str | None) -> tuple[str, ...]:
    return () if template is None else (glob.escape(template).format(name="*", stem="*"),)


def _own_paths(loop: Loop) -> set[str]:
    """What fileloop writes, where that lies inside this source."""
    project, rules = loop.project, loop.pipeline.source
    paths = [rules.quarantine_dir] if rules.quarantine_dir else []
    has_archive = any(record.place == "archived" for record in loop.book.files.values())
    if has_archive or rules.after_load == "archive" or "archive_dir" in rules.model_fields_set:
        paths.append(rules.archive_dir)
    if any(loop.source.below_root(path) == "" for path in paths):
        raise SettingsError(
            f"pipelines.{loop.pipeline.name}.source: archive_dir and quarantine_dir cannot be the "
            "source folder itself."
        )
    if "://" not in loop.source.address().removeprefix("file://"):
        targets = [pipeline.target for pipeline in project.pipelines.values()]
        local = [target.url for target in targets if target.is_merged_file]
        local += [project.settings.state.dir, project.settings.state.kept or ""]
        paths += [str(project.folder / Path(path).expanduser()) for path in local if path]
    return {below for path in paths if (below := loop.source.below_root(path))}
