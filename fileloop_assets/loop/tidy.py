"""After the commit: archive, delete or quarantine source files, and prune the state folder."""

import shutil
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from fileloop_assets.errors import BadFile, SourceError
from fileloop_assets.loop.fetch import fetch_one
from fileloop_assets.loop.listing import Listed, Listing
from fileloop_assets.loop.opened import Loop
from fileloop_assets.sources.base import Entry
from fileloop_assets.state.files import FileRecord, Place, Version

_DAY = 86_400
_DONE_WITH = ("loaded", "skipped", "replaced")


def leaving(loop: Loop, listing: Listing) -> dict[str, Place]:
    """The files that are done with, each with where it goes."""
    rules = loop.pipeline.source
    if rules.after_load == "keep" and not rules.quarantine_dir:
        return {}
    places: dict[str, Place] = {}
    for file, listed in listing.files.items():
        record = loop.book.files.get(file)
        if not record or record.place != "source" or record.fetched[0] != listed.entry.stamp:
            continue
        version = record.source_version
        if not version or record.hold or record.seen != record.fetched or version.redo:
            continue
        if version.state == "failed" and rules.quarantine_dir:
            places[file] = "quarantined"
        elif version.state in _DONE_WITH and not version.fault and rules.after_load != "keep":
            places[file] = "archived" if rules.after_load == "archive" else "deleted"
    return places


def clear_source(loop: Loop, listing: Listing) -> dict[str, Place]:
    """Move or delete the files that are done with. The caller holds the lock, and has committed."""
    book = loop.book
    places = {
        file: place
        for file, place in leaving(loop, listing).items()
        if _is_kept(loop, listing.files[file])
    }
    # Written first, so that after a crash nobody takes our own doing for a vanished file.
    for file, place in places.items():
        book.put(replace(book.files[file], place=place))
    book.save()
    done: dict[str, Place] = {}
    faults = []
    last_users = _companions_to_take(listing, places)
    try:
        for file, place in places.items():
            try:
                if _take(loop, book.files[file], listing.files[file], last_users.get(file)):
                    done[file] = place
            except BadFile as fault:
                faults.append(fault)
    finally:
        for file in places:
            record = book.files[file]
            gone = file in done
            book.put(replace(record, fetched=("", "")) if gone else replace(record, place="source"))
        book.save()
    if faults:
        raise SourceError(
            f"The table is up to date, but {len(faults)} of the files could not be taken out of "
            f"the source. {faults[0]}",
            retryable=True,
        )
    return done


def prune(loop: Loop) -> None:
    """Drop superseded bytes past `keep_days`, and parts that nobody waits for. Needs the lock."""
    book, cutoff = loop.book, time.time() - loop.pipeline.keep_days * _DAY

    def is_expired(version: Version) -> bool:
        return (version.closed or version.state == "skipped") and version.since <= cutoff

    expired = [
        (file, v)
        for file, record in book.files.items()
        for v in record.versions
        if not v.pruned and is_expired(v)
    ]
    if expired:
        needed = {v.hash for r in book.files.values() for v in r.versions if not is_expired(v)}
        loop.kept.remove({v.hash for _, v in expired} - needed)
        for file, version in expired:
            book.put_as_is(book.files[file].with_versions(replace(version, pruned=True)))
    _sweep_parts(loop)


def _is_kept(loop: Loop, listed: Listed) -> bool:
    version = loop.book.files[listed.entry.file].source_version
    assert version
    if not loop.kept.secure(version.hash):
        fetch_one(loop, listed)
        return loop.kept.secure(version.hash)
    return True


def _companions_to_take(listing: Listing, places: Mapping[str, Place]) -> dict[str, Entry]:
    """Each companion whose files all leave, under the last of them."""
    users = defaultdict(list)
    for file, listed in listing.files.items():
        if listed.companion:
            users[listed.companion].append(file)
    return {
        files[-1]: companion
        for companion, files in users.items()
        if all(file in places for file in files)
    }


def _take(loop: Loop, record: FileRecord, listed: Listed, companion: Entry | None) -> bool:
    rules, source = loop.pipeline.source, loop.source
    folder = rules.quarantine_dir if record.place == "quarantined" else rules.archive_dir

    def take(entry: Entry) -> str | None:
        if record.place == "deleted":
            return entry.file if source.delete(entry) else None
        return source.move(entry, folder or "")

    # The companion goes first: left behind by a crash, it would wave the next upload through.
    if companion and not take(companion) and listed.own_companion:
        return False
    path = take(listed.entry)
    if path and record.place == "quarantined" and record.source_version:
        source.write(f"{path}.reason.txt", f"{record.source_version.fault}\n".encode())
    return path is not None


def _sweep_parts(loop: Loop) -> None:
    if not loop.staged.is_dir():
        return
    versions = (v for record in loop.book.files.values() for v in record.versions)
    needed = {v.part.partition("/")[0] for v in versions if v.part}
    for folder in loop.staged.iterdir():
        run = folder.name
        if run not in needed and (run == loop.run_id or not loop.is_alive(run)):
            shutil.rmtree(folder, ignore_errors=True)
