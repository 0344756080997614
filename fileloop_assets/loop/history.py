"""The history in the target, `<table>_files`: written from the ledger, and outranking it."""

import time
from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from pydantic import TypeAdapter, ValidationError

from fileloop_assets.errors import SettingsError, TargetError
from fileloop_assets.loop.opened import Loop
from fileloop_assets.records import HistoryRow
from fileloop_assets.state.files import FileRecord, Version
from fileloop_assets.targets.base import Owner, TargetState

_VERSION = TypeAdapter(Version)
_EPOCH = datetime.fromtimestamp(0, UTC)
_REFILL = "The table no longer has its rows. They will be loaded again."


def history_rows(record: FileRecord) -> list[HistoryRow]:
    in_source, hold = record.place == "source", record.hold
    if not record.versions:
        state, reason = (hold.state, hold.reason) if hold else ("waiting", "Not fetched yet.")
        times = as_time(record.modified), None, as_time(record.seen_at), None
        return [HistoryRow(record.file, 0, state, None, reason, record.size, *times, in_source, "")]
    return [
        HistoryRow(
            file=record.file,
            version=v.number,
            state=v.state,
            rows=v.rows,
            reason=hold.reason if hold and v is record.last and not v.reason else v.reason,
            size=v.size,
            modified=as_time(v.modified),
            hash=v.hash,
            seen_at=as_time(v.seen_at),
            loaded_at=as_time(v.loaded_at) if v.loaded_at else None,
            in_source=in_source,
            details=_VERSION.dump_json(v, exclude_defaults=True, exclude={"part"}).decode(),
        )
        for v in record.versions
    ]


def as_time(seconds: float) -> datetime:
    return _EPOCH + timedelta(seconds=seconds)


def owner_of(loop: Loop) -> Owner:
    return Owner(loop.pipeline.name, loop.ledger_id, loop.source.address())


def is_behind(loop: Loop, state: TargetState) -> bool:
    """Whether the target needs a commit even if no file has changed."""
    if state.owner is None:
        return state.outdated or (state.token is not None and state.has_rows)
    return state.outdated or state.owner != owner_of(loop)


def reconcile(loop: Loop, *, take_over: bool = False) -> TargetState:
    """Ask the target what it holds and correct the ledger by it. The caller holds the lock."""
    book, state = loop.book, loop.target.state()
    _check_ownership(loop, state, take_over)
    if state.token != book.pipeline.token:
        _adopt(loop, loop.target.history() if state.token else [])
    if not state.has_rows:
        for record in book.files.values():
            lost = [v for v in record.versions if v.state == "loaded" and v.rows]
            if lost:
                book.put(record.with_versions(*map(_unloaded, lost)))
    _check_deliveries(loop)
    columns = state.columns or book.pipeline.columns
    book.put_pipeline(replace(book.pipeline, token=state.token, columns=columns))
    return replace(state, columns=columns)


def _check_ownership(loop: Loop, state: TargetState, take_over: bool) -> None:
    ours, theirs, address = owner_of(loop), state.owner, loop.target.address()
    if theirs is None:
        if state.has_rows and loop.pipeline.target.existing_rows == "refuse":
            raise TargetError(
                f"{address} already holds rows, and these same files may have put them there. "
                "Set target.existing_rows to keep or replace."
            )
        return
    same_feed = ours.ledger == theirs.ledger or ours.source == theirs.source
    if state.token and not take_over and not (ours.pipeline == theirs.pipeline and same_feed):
        raise TargetError(
            f'{address} belongs to pipeline "{theirs.pipeline}", which reads {theirs.source}. '
            "Choose another target.table or, if that pipeline was renamed or moved to here, "
            "run once with `fileloop run --take-over`."
        )


def _check_deliveries(loop: Loop) -> None:
    """A line that slips out of the settings must not drop every earlier delivery."""
    if "on_change" in loop.pipeline.source.model_fields_set:
        return
    for file, record in loop.book.files.items():
        if len(record.versions) > 1 and sum(v.state == "loaded" for v in record.versions) > 1:
            raise SettingsError(
                f"pipelines.{loop.pipeline.name}.source.on_change: the table holds several "
                f"deliveries of {file}. Set it to append to keep them, or to replace to drop all "
                "but the last."
            )


def _adopt(loop: Loop, rows: list[HistoryRow]) -> None:
    book = loop.book
    theirs: dict[str, list[HistoryRow]] = defaultdict(list)
    for row in rows:
        theirs[row.file].append(row)
    for file in {*book.files, *theirs}:
        record = book.files.get(file) or _recovered(max(theirs[file], key=lambda r: r.version))
        try:
            versions = [_VERSION.validate_json(row.details) for row in theirs[file] if row.version]
        except ValidationError:
            raise TargetError(
                f"The history of {loop.target.address()} has details for {file} that fileloop did "
                "not write. Delete that file's rows from the history to have it loaded again."
            ) from None
        book.put_as_is(replace(_merged(record, versions), published=False))


def _recovered(row: HistoryRow) -> FileRecord:
    record = FileRecord(row.file, row.size, row.modified.timestamp(), row.seen_at.timestamp())
    return record if row.in_source else replace(record, place="vanished")


def _merged(record: FileRecord, theirs: list[Version]) -> FileRecord:
    """What is loaded is as the target says. What only the ledger knows of is yet to be loaded."""
    ours = {v.number: v for v in record.versions}
    merged = {n: _unloaded(v) if v.state == "loaded" else v for n, v in ours.items()}
    fetched = record.fetched
    for version in theirs:
        mine = ours.get(version.number)
        if mine is None or mine.hash != version.hash:
            merged[version.number], fetched = version, ("", "")
        elif version.state == "loaded":
            # An older copy of the target: what became of its successors becomes of it too.
            heir = record.versions[-1] if mine.state == "replaced" else mine
            out = heir.out or version.out
            merged[version.number] = replace(version, out=out, moved_to=heir.moved_to)
            for later in ours.values():
                if later.number > version.number and later.state == "skipped" and not later.closed:
                    merged[later.number] = _unloaded(later)
        elif version.closed or version.state == "skipped":
            merged[version.number] = replace(version, pruned=mine.pruned)
    return replace(record.with_versions(*merged.values()), fetched=fetched)


def _unloaded(version: Version) -> Version:
    return version.became("waiting", _REFILL, time.time(), fault=None)
