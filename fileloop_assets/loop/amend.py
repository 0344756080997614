"""What a user can ask of a file by hand. It goes into the ledger, for a run to carry out."""

from collections.abc import Iterable
from dataclasses import replace

from fileloop_assets.errors import SettingsError
from fileloop_assets.loop.choose import later_names
from fileloop_assets.loop.history import reconcile
from fileloop_assets.loop.look import DISMISSED
from fileloop_assets.loop.opened import Loop
from fileloop_assets.loop.verdict import verdict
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
            record = record.with_versions(record.last.again(record.last.number + 1))
        loop.book.put(record)


def retract(loop: Loop, file: str) -> str:
    """Keep a file out until it changes. Of a failed correction, only the failure goes."""
    with loop.locked() as book:
        reconcile(loop)
        record = _record(loop, file)
        live = [v for v in record.versions if not v.closed]
        is_own_fault = live and live[-1].state == "loaded" and not record.hold
        if verdict(record).state == "failed" and not is_own_fault:
            live = [v for v in live if v.state == "failed"]
        out = [replace(v, out=True) for v in live]
        unfetched = record.place == "source" and record.seen != record.fetched and record.hold
        hold = DISMISSED if unfetched else None
        book.put(replace(record.with_versions(*out), dismissed=record.seen[0], hold=hold))
    return file


def restore(loop: Loop, file: str, which: str) -> str:
    """Bring an earlier version back as the newest one. Returns the name that the file has now."""
    with loop.locked() as book:
        reconcile(loop)
        record = _record(loop, file)
        version = _version(record, which)
        rules = loop.pipeline.source
        record = [record, *later_names(record.versions[-1], book.files)][-1]
        if rules.on_missing == "retract" and record.place == "vanished":
            raise SettingsError(f"{record.file} has left the source, which the table mirrors.")
        held = [v.hash for v in record.versions if v.state in ("loaded", "waiting") and not v.out]
        if rules.on_change == "append" and version.hash in held:
            raise SettingsError(f"Version {version.number} of {file} is in the table already.")
        if loop.kept.path(version.hash) is None:
            raise SettingsError(
                f"The bytes of version {version.number} of {file} are no longer kept."
                + f" They were older than keep_days ({loop.pipeline.keep_days:g})." * version.pruned
            )
        copy = replace(version.again(record.versions[-1].number + 1), restored_from=version.number)
        if rules.replace_by or rules.select == "latest" or loop.pipeline.target.key:
            # It must outrank the files that are here, and none that is yet to come.
            newest = max(v.modified for one in book.files.values() for v in one.versions)
            copy = replace(copy, modified=newest + 0.001)
        book.put(record.with_versions(copy))
    return record.file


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
