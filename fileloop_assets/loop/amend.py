"""What a user can ask of a file by hand. It goes into the ledger, for a run to carry out."""

import time
from collections.abc import Iterable
from dataclasses import replace

from fileloop_assets.errors import SettingsError
from fileloop_assets.loop.history import reconcile
from fileloop_assets.loop.look import DISMISSED
from fileloop_assets.loop.opened import Loop
from fileloop_assets.state.files import FileRecord, Version

_SHORTEST_HASH = 6


def redo(loop: Loop, files: Iterable[str], *, revive: bool) -> None:
    """Have files shaped and loaded again; with `revive`, retracted ones too. Needs the lock."""
    for record in filter(None, map(loop.book.files.get, list(files))):
        live = [v for v in record.versions if not v.closed and v.state != "skipped"]
        again = [replace(v, redo=True, part=None) for v in live]
        record = record.with_versions(*again)
        if revive and record.dismissed is not None:
            record = replace(record, dismissed=None, hold=None)
        if revive and record.last and record.last.out:
            record = record.with_versions(_copy(record, record.last))
        loop.book.put(record)


def retract(loop: Loop, file: str) -> None:
    """Take a file's rows out, and keep it out until it changes."""
    with loop.locked() as book:
        reconcile(loop)
        record = _record(loop, file)
        out = [replace(v, out=True) for v in record.versions if not v.closed]
        unfetched = record.place == "source" and record.seen != record.fetched and record.hold
        hold = DISMISSED if unfetched else None
        book.put(replace(record.with_versions(*out), dismissed=record.seen[0], hold=hold))


def restore(loop: Loop, file: str, which: str) -> int:
    """Bring an earlier version back as the newest one, and return the earlier one's number."""
    with loop.locked() as book:
        reconcile(loop)
        record = _record(loop, file)
        version = _version(record, which)
        if version.state == "loaded" and loop.pipeline.source.on_change == "append":
            raise SettingsError(f"Version {version.number} of {file} is in the table already.")
        if loop.kept.path(version.hash) is None:
            raise SettingsError(
                f"The bytes of version {version.number} of {file} are no longer kept. "
                f"Superseded versions are kept for keep_days ({loop.pipeline.keep_days:g})."
            )
        # It counts as modified now, so that it outranks whatever had replaced it.
        copy = replace(_copy(record, version), restored_from=version.number, modified=time.time())
        book.put(record.with_versions(copy))
        return version.number


def _copy(record: FileRecord, version: Version) -> Version:
    return Version(
        number=record.versions[-1].number + 1,
        hash=version.hash,
        size=version.size,
        modified=version.modified,
        seen_at=time.time(),
        figures=version.figures,
        restored_from=version.restored_from,
        recipe=version.recipe or "unknown",
        redo=True,
    )


def _record(loop: Loop, file: str) -> FileRecord:
    if file not in loop.book.files:
        raise SettingsError(f'Pipeline "{loop.pipeline.name}" has no file "{file}".')
    return loop.book.files[file]


def _version(record: FileRecord, which: str) -> Version:
    for version in reversed(record.versions):
        by_hash = len(which) >= _SHORTEST_HASH and version.hash.startswith(which.lower())
        if by_hash or which == str(version.number):
            return version
    numbers = ", ".join(str(v.number) for v in record.versions) or "none"
    raise SettingsError(f'{record.file} has no version "{which}". Its versions are: {numbers}.')
