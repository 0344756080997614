"""Compares the source's listing with the ledger. It fetches and hashes nothing."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from fileloop_assets.errors import SourceError
from fileloop_assets.loop.listing import Listed, Listing, companion_of, list_source
from fileloop_assets.loop.opened import Loop
from fileloop_assets.state.files import FileRecord, Hold

DISMISSED = Hold("retracted", "Retracted by hand. It stays out until it changes.")
_MEGABYTE = 1_000_000


@dataclass(frozen=True)
class Look:
    listing: Listing
    ready: Mapping[str, Listed]
    """The files to fetch."""
    settling: Mapping[str, float]
    """The files that changed a moment ago, each with the time at which it will be ready."""


def look(loop: Loop, *, rehash: Collection[str] | bool = False) -> Look:
    """List the source and bring the records in line. The caller holds the lock.

    The files in `rehash`, or all of them, are fetched even if their stamps have not changed.
    """
    book, rules, listing, now = loop.book, loop.pipeline.source, list_source(loop), time.time()
    _refuse_sudden_emptiness(loop, listing)
    newest = _newest(loop, listing) if rules.select == "latest" else None
    ready, settling = {}, {}
    for file, listed in listing.files.items():
        record, (stamp, companion_stamp) = book.files.get(file), listed.stamps
        forced = rehash is True or (rehash is not False and file in rehash)
        known = (
            record is not None
            and record.fetched[0] == stamp
            and companion_stamp in ("", record.fetched[1])
        )
        if known and record and not forced:
            if record.hold or record.seen != record.fetched or record.place != "source":
                book.put(replace(record, seen=record.fetched, hold=None, place="source"))
            continue
        record = _as_listed(record, listed, now)
        hold = None if known else _hold(loop, record, listed, newest, now)
        # A fault of the last fetch stands until the next one.
        standing = record.hold if record.hold and record.hold.passing else None
        book.put(record if record.hold == (hold or standing) else replace(record, hold=hold))
        if hold is None:
            ready_at = _quiet_since(record, listed) + rules.settle_seconds
            if known or ready_at <= now:
                ready[file] = listed
            else:
                settling[file] = ready_at
    note_vanished(loop, listing, missing_files(loop, listing))
    return Look(listing, ready, settling)


def note_vanished(loop: Loop, listing: Listing, missing: list[str]) -> None:
    """Mark the files that left, except those that a file not yet fetched may be the move of."""
    book, now = loop.book, time.time()
    if not missing:
        return
    arriving = {
        record.size
        for record in book.files.values()
        if record.file in listing.files
        and record.seen[0] != record.fetched[0]
        and (record.hold is None or record.hold.state in ("waiting", "failed"))
    }
    for record in filter(None, map(book.files.get, missing)):
        if record.source_version and record.source_version.size in arriving:
            continue
        left = [
            v.became(
                "skipped", f"It was refused, then left the source. {v.fault}", now, closed=True
            )
            for v in record.versions
            if v.state == "failed" and not v.closed and not v.loaded_at
        ]
        record = record.with_versions(*left)
        book.put(replace(record, place="vanished", hold=None, fetched=("", "")))


def missing_files(loop: Loop, listing: Listing) -> list[str]:
    """The files that were in the source at the last look and are not now."""
    return [
        file
        for file, record in loop.book.files.items()
        if record.place == "source" and file not in listing.files
    ]


def basis_of(loop: Loop, listed: Listed) -> str:
    """Changes when the file, its companion or the settings do."""
    return " ".join([*listed.stamps, loop.recipes.of(listed.entry.file).judging])


def _as_listed(record: FileRecord | None, listed: Listed, now: float) -> FileRecord:
    entry = listed.entry
    if record is None:
        return FileRecord(entry.file, entry.size, entry.modified, now, listed.stamps)
    if record.seen == listed.stamps and record.place == "source":
        return record
    return replace(
        record,
        size=entry.size,
        modified=entry.modified,
        seen_at=now,
        seen=listed.stamps,
        place="source",
    )


def _hold(
    loop: Loop, record: FileRecord, listed: Listed, newest: str | None, now: float
) -> Hold | None:
    pipeline, rules, file = loop.pipeline, loop.pipeline.source, record.file
    if record.dismissed == listed.entry.stamp:
        return DISMISSED
    if not record.fetched[0] and rules.after_load == "keep" and _looks_same(record, listed):
        return None  # its stamp was lost with the ledger, and only its hash can confirm it
    if record.hold and record.hold.basis == basis_of(loop, listed):
        return record.hold
    if newest not in (None, file) and not (record.has_rows and rules.on_change == "replace"):
        return Hold("skipped", "It is not the newest file, and source.select is latest.")
    if record.size > pipeline.limits.file_mb * _MEGABYTE:
        return Hold(
            "failed",
            f"{file} is {record.size / _MEGABYTE:,.1f} MB, over the limit of "
            f"{pipeline.limits.file_mb:,g} MB. Raise limits.file_mb to load it.",
        )
    if rules.control_file and listed.companion is None:
        companion = companion_of(file, rules.control_file)
        if now - record.seen_at < rules.control_wait_hours * 3600:
            return Hold("waiting", f"Its control file, {companion}, has not arrived.")
        return Hold(
            "failed",
            f"{file} has waited over {rules.control_wait_hours:g} hours for its control file, "
            f"{companion}. Send that, or raise source.control_wait_hours.",
        )
    return None


def _looks_same(record: FileRecord, listed: Listed) -> bool:
    known, entry = record.source_version, listed.entry
    return known is not None and (known.size, known.modified) == (entry.size, entry.modified)


def _quiet_since(record: FileRecord, listed: Listed) -> float:
    """Since when the file has stood unchanged. A remote clock is never asked, only watched."""
    entries = [listed.entry, *([listed.companion] if listed.companion else [])]
    times = [record.seen_at if one.quiet_since is None else one.quiet_since for one in entries]
    return min(max(times), record.seen_at)


def _newest(loop: Loop, listing: Listing) -> str | None:
    """The newest file, counting those that were loaded and have since been archived or lost."""
    rules = loop.pipeline.source
    times = {file: listed.entry.modified for file, listed in listing.files.items()}
    for file, record in loop.book.files.items():
        if file in times:
            listed = listing.files[file]
            is_out = record.last and record.last.out and _looks_same(record, listed)
            if is_out or record.dismissed == listed.entry.stamp:
                del times[file]
        elif rules.on_missing == "keep" and record.place != "source":
            held = [v.modified for v in record.versions if v.loaded_at and not v.closed]
            times |= {file: max(held)} if held else {}
    if rules.latest_by == "name":
        return max(times, default=None)
    return max(times, key=lambda file: (times[file], file), default=None)


def _refuse_sudden_emptiness(loop: Loop, listing: Listing) -> None:
    if listing.files or loop.pipeline.source.on_missing != "retract":
        return
    records = loop.book.files.values()
    if any(v.state == "loaded" and not v.out for record in records for v in record.versions):
        raise SourceError(
            f"{loop.source.address()} is suddenly empty, so nothing was retracted: it may be "
            "unmounted. If the files are really gone, take them out with `fileloop retract FILE`.",
            retryable=True,
        )
