"""Decides by its hash whether a fetched file is a new version, a move, or nothing new."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from fileloop_assets.loop.history import as_time
from fileloop_assets.loop.listing import Listed
from fileloop_assets.loop.opened import Loop
from fileloop_assets.state.files import FileRecord, Version

Movers = dict[str, list[str]]
"""By hash, the names that those bytes have just left."""


class Fetched(NamedTuple):
    listed: Listed
    hash: str
    figures: dict[str, str] | None
    """None if the file has no companion of its own now."""


def movers_by_hash(loop: Loop, missing: Iterable[str], fetched: Mapping[str, str]) -> Movers:
    """`fetched` has the hash that each name has now."""
    # Where deliveries add up, a name that is used again must not keep its rotated file's rows.
    reused = fetched if loop.pipeline.source.on_change == "append" else {}
    movers = defaultdict(list)
    for record in filter(None, map(loop.book.files.get, [*missing, *reused])):
        known = record.source_version
        has_left = known and not known.moved_to and fetched.get(record.file) != known.hash
        if known and has_left and record.place == "source" and _was_there(record, fetched):
            movers[known.hash].append(record.file)
    return movers


def _was_there(record: FileRecord, fetched: Mapping[str, str]) -> bool:
    """A name that comes back after it was archived has no stamp: its old bytes left long ago."""
    return record.file not in fetched or bool(record.fetched[0])


def record_arrival(loop: Loop, record: FileRecord, fetched: Fetched, movers: Movers) -> None:
    """The caller holds the lock."""
    entry, known, last, now = fetched.listed.entry, record.source_version, record.last, time.time()
    record = replace(record, fetched=fetched.listed.stamps, hold=None, dismissed=None)
    returned = last and (last.moved_to or (last.closed and not last.out))
    if known and known.hash == fetched.hash and not returned:
        record = record.with_versions(_seen_again(known, fetched))
        loop.book.put(record if entry.modified == known.modified else _noted(loop, record, now))
        return
    number, figures = last.number + 1 if last else 1, fetched.figures or {}
    version = Version(number, fetched.hash, entry.size, entry.modified, now, figures=figures)
    held = [v for v in record.versions if v.loaded_at and not (v.closed or v.out or v.moved_to)]
    if loop.pipeline.source.on_change == "append" and held and held[-1].hash == fetched.hash:
        reason = f"It has the bytes of version {held[-1].number}, which are not loaded twice."
        record = record.with_versions(version.became("skipped", reason, now, closed=True))
    elif movers.get(fetched.hash):
        record = _moved(loop, movers[fetched.hash].pop(), record, version)
    else:
        record = record.with_versions(version)
    loop.book.put(record)


def _seen_again(known: Version, fetched: Fetched) -> Version:
    modified = fetched.listed.entry.modified
    same = replace(known, modified=modified, pruned=False)
    figures = known.figures if fetched.figures is None else fetched.figures
    if not known.closed and (figures != known.figures or (known.pruned and known.reason)):
        return replace(same, figures=figures, redo=True, part=None)
    return same


def _noted(loop: Loop, record: FileRecord, now: float) -> FileRecord:
    """A file that is about to be taken away unloaded must not go without a word."""
    last = record.versions[-1]
    if loop.pipeline.source.after_load == "keep" or last.state != "loaded" or last.fault:
        return record
    fate = (
        f"version {last.restored_from} stays restored"
        if last.restored_from
        else "were not loaded twice"
    )
    reason = f"The same bytes came again on {as_time(now):%F} and {fate}."
    return record.with_versions(replace(last, reason=reason))


def _moved(loop: Loop, old_name: str, record: FileRecord, version: Version) -> FileRecord:
    """Point the old name's versions at the new one, which inherits a retraction or a restore."""
    old = loop.book.files[old_name]
    twin = next(v for v in reversed(old.versions) if v.hash == version.hash)
    out = old.versions[-1].out and not old.has_rows
    record = record.with_versions(replace(version, out=out))
    moving = [twin]
    if loop.pipeline.source.on_change == "replace":
        moving = list(old.versions)
        last = old.versions[-1]
        if last.restored_from:
            record = record.with_versions(replace(last.again(version.number + 1), out=out))
        old = replace(old, place="vanished", hold=None, fetched=("", ""))
    moved = [replace(v, moved_to=record.file) for v in moving if not v.closed]
    loop.book.put(old.with_versions(*moved))
    return record
