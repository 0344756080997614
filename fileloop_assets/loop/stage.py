"""Has kept versions shaped by the workers, and records how each fared."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from fileloop_assets.loop import control
from fileloop_assets.loop.batches import Batches
from fileloop_assets.loop.fetch import fetch_one
from fileloop_assets.loop.listing import Listing
from fileloop_assets.loop.opened import Loop, Progress
from fileloop_assets.loop.workers import Done, Task
from fileloop_assets.records import VersionId
from fileloop_assets.shaping.outcomes import Refused, Shaped
from fileloop_assets.state.files import Version

Results = Mapping[VersionId, Done | None]
"""None for a version whose bytes are no longer to be had."""


def shape_versions(
    loop: Loop,
    versions: Mapping[VersionId, Version],
    batches: Batches,
    listing: Callable[[], Listing],
    progress: Progress,
) -> Results:
    """The slow part of a run. It needs no lock."""
    results: dict[VersionId, Done | None] = {}
    tasks: dict[VersionId, Task] = {}
    for key, version in versions.items():
        if path := _bytes_of(loop, key.file, version, listing):
            sums = control.summed_columns(loop.pipeline, version.figures)
            tasks[key] = Task(key.file, path, sums, version.size)
        else:
            results[key] = None
    batches.expect(task.size for task in tasks.values())
    for task in tasks.values():
        batches.add(task)
    batches.send()
    for key, task in tasks.items():
        done = batches.take(task)
        if isinstance(done.outcome, Shaped):
            reason = control.mismatch(
                loop.pipeline, key.file, versions[key], done.outcome, task.path
            ) or _lacking_label(loop, key.file, done.outcome)
            done = Done(Refused(reason, readable=True)) if reason else done
        results[key] = done
        progress("Reading", len(results), len(versions))
    return results


def record_results(loop: Loop, asked: Mapping[VersionId, Version], results: Results) -> None:
    """The caller holds the lock. A version that another run has dealt with is left to it."""
    book, now = loop.book, time.time()
    for key, done in results.items():
        record = book.files[key.file]
        version = record.version(key.version)
        if version != asked[key]:
            continue
        recipe = loop.recipes.of(key.file)
        if done is None:
            version = replace(version, tried=recipe.judging, pruned=True)
            version = _without_bytes(key.file, version, now)
        elif isinstance(done.outcome, Refused):
            version = replace(version, recipe=recipe.shaping, tried=recipe.judging)
            version = refused(version, done.outcome.reason, readable=done.outcome.readable)
        else:
            assert done.part
            version = replace(
                version,
                state="waiting" if version.state == "failed" else version.state,
                reason=None if version.fault else version.reason,
                recipe=recipe.shaping,
                tried=recipe.judging,
                fault=None,
                readable=True,
                pruned=False,
                labels=dict(done.outcome.labels),
                part=f"{loop.run_id}/{done.part.name}/{done.item}",
            )
        book.put(record.with_versions(version))


def refused(version: Version, reason: str, *, readable: bool = True) -> Version:
    """The version after a refusal. If it has rows in the table, they stay."""
    state = version.state if version.state == "loaded" else "failed"
    return version.became(
        state, reason, time.time(), fault=reason, readable=readable, part=None, redo=False
    )


def _bytes_of(
    loop: Loop, file: str, version: Version, listing: Callable[[], Listing]
) -> Path | None:
    """The kept bytes, fetched again if they are gone or damaged and the source still has them."""
    if path := loop.kept.path(version.hash):
        return path
    if listed := listing().files.get(file):
        fetch_one(loop, listed)
    return loop.kept.path(version.hash)


def _lacking_label(loop: Loop, file: str, shaped: Shaped) -> str | None:
    for name in loop.pipeline.source.replace_by:
        if name not in shaped.labels:
            return f'{file} gives no single value for "{name}", which source.replace_by needs.'
    return None


def _without_bytes(file: str, version: Version, now: float) -> Version:
    if version.state == "loaded":
        reason = "Its bytes are no longer to be had, so its rows stay as they were loaded."
        return replace(version, reason=reason, fault=None, redo=False, part=None)
    if version.state == "skipped":
        return version.became("skipped", version.reason, now, closed=True)
    return refused(
        version,
        f"{file}: the kept copy is gone or damaged, and the source no longer has these bytes. "
        "Put the file back, or dismiss it with `fileloop retract`.",
        readable=False,
    )
