"""Gives each partition its own colour and metadata, whatever became of the others in its run."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import dagster as dg

from fileloop_assets.loop.opened import Loop
from fileloop_assets.loop.sync import Report
from fileloop_assets.loop.verdict import mark, verdict
from fileloop_assets.orchestration.event_log import (
    Materialized,
    plan_partitions,
    store_materialized,
    store_reasons,
)
from fileloop_assets.orchestration.keys import asset_keys, partition_key, partitions_name
from fileloop_assets.orchestration.metadata import pivoted_metadata, raw_metadata
from fileloop_assets.records import VersionId
from fileloop_assets.state.files import FileRecord

T = TypeVar("T")
_BATCH = 1_000


def forget_reports(loop: Loop, files: Collection[str]) -> None:
    """Dagster has just blanked these partitions, so they need their colours again."""
    with loop.locked() as book:
        for record in filter(None, map(book.files.get, files)):
            book.put(replace(record, reported=""))


def without_partition(instance: dg.DagsterInstance, loop: Loop) -> set[str]:
    """The files that this Dagster instance has no key for, as when it is a new instance."""
    keys = set(instance.get_dynamic_partitions(partitions_name(loop.pipeline.name)))
    return {file for file in loop.book.files if partition_key(file) not in keys}


def report_partitions(
    context: dg.AssetExecutionContext, loop: Loop, report: Report, asked: Collection[str] | None
) -> list[str]:
    """Record the asked files, or else all that have news. Returns the reasons of the red ones."""
    raw, pivoted, _ = asset_keys(loop.pipeline.name)
    selected = [asset for asset in (raw, pivoted) if asset in context.selected_asset_keys]
    if not selected:
        return []
    files = loop.book.files
    unknown: set[str] = set()
    if asked is None:
        unknown = without_partition(context.instance, loop)
        for keys in _batched([partition_key(file) for file in sorted(unknown)]):
            context.instance.add_dynamic_partitions(partitions_name(loop.pipeline.name), keys)
        news = {file for file, record in files.items() if mark(record) not in ("", record.reported)}
        records = [
            files[file] for file in sorted({*news, *unknown, *(k.file for k in report.staged)})
        ]
    else:
        records = [files[file] for file in asked if file in files]
    reasons = {file: f"{file} is not in the source." for file in asked or () if file not in files}
    for some in _batched(records):
        for asset in selected:
            green, red = _sorted_out(loop, report, asset, some, asked=asked is not None)
            # The UI blames a partition's last plan, so one that may have been red is planned anew.
            planned = [] if asked else [*red, *(file for file in green if file not in unknown)]
            plan_partitions(context, asset, [partition_key(file) for file in planned])
            store_materialized(context, asset, list(green.values()))
            store_reasons(context, asset, {partition_key(file): why for file, why in red.items()})
            reasons |= red
    if pivoted in selected:
        with loop.locked() as book:
            for old in records:
                if record := book.files.get(old.file):
                    book.put_as_is(replace(record, reported=mark(old)))
    return list(reasons.values())


def _sorted_out(
    loop: Loop,
    report: Report,
    asset: dg.AssetKey,
    records: Sequence[FileRecord],
    *,
    asked: bool,
) -> tuple[dict[str, Materialized], dict[str, str]]:
    """The events of the green files, and the reasons of the red ones."""
    is_raw = asset.path[-1] == "raw"
    green, red = {}, {}
    for record in records:
        done = _is_done(record, is_raw=is_raw)
        # A file that was never fetched stays grey, unless this run was asked for it by its key.
        if done and (asked or record.versions):
            green[record.file] = _materialized(loop, report, record, is_raw=is_raw)
        elif not done and (asked or verdict(record).state == "failed"):
            reason = str(verdict(record).reason)
            red[record.file] = reason if record.file in reason else f"{record.file}: {reason}"
    return green, red


def _is_done(record: FileRecord, *, is_raw: bool) -> bool:
    state, last = verdict(record).state, record.last
    if state not in ("failed", "waiting"):
        return True
    if record.hold or last is None:
        return False
    if is_raw:
        return last.readable and (record.seen == record.fetched or record.place != "source")
    return last.part is not None


def _materialized(loop: Loop, report: Report, record: FileRecord, *, is_raw: bool) -> Materialized:
    key, last = partition_key(record.file), record.last
    version = last.hash[:16] if last else "unfetched"
    if is_raw:
        return Materialized(key, version, raw_metadata(loop, record))
    staged = report.staged.get(VersionId(record.file, last.number)) if last else None
    metadata = pivoted_metadata(record, staged.shaped if staged else None)
    return Materialized(key, f"{version}-{last.recipe}" if last else version, metadata)


def _batched(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[at : at + _BATCH] for at in range(0, len(items), _BATCH))
