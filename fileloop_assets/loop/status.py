"""Each file's state and each version's fate, as rows for the command line."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from fileloop_assets.errors import FileloopError
from fileloop_assets.loop.choose import to_shape
from fileloop_assets.loop.history import as_time, history_rows, reconcile
from fileloop_assets.loop.listing import Listing
from fileloop_assets.loop.look import look
from fileloop_assets.loop.opened import Loop
from fileloop_assets.loop.verdict import verdict


class FileRow(NamedTuple):
    pipeline: str
    file: str
    state: str
    rows: int | None
    reason: str | None
    version: int | None = None
    name: str | None = None
    path: str | None = None
    size: int | None = None
    modified: datetime | None = None
    processed: bool = False
    hash: str | None = None
    loaded_at: datetime | None = None
    place: str | None = None


def catch_up(loop: Loop) -> tuple[Listing | None, list[str]]:
    """Bring a dry loop's book up to the target and the source. What fails becomes a warning."""
    listing, warnings = None, []
    try:
        reconcile(loop)
    except FileloopError as error:
        warnings.append(f"Going by the ledger alone. {error}")
    try:
        listing = look(loop).listing
    except FileloopError as error:
        warnings.append(f"Files that arrived since the last run are not shown. {error}")
    return listing, warnings


def status_rows(loop: Loop) -> Iterator[FileRow]:
    due = {key.file for key in to_shape(loop.book.files, loop.pipeline.source, loop.recipes)}
    for file, record in sorted(loop.book.files.items()):
        state, rows, reason = verdict(record)
        if not record.versions and record.place != "source":
            continue
        if file in due and state in ("loaded", "failed") and not record.hold:
            reason = " ".join(filter(None, [reason, "The next run reads it again."]))
        last = record.last
        loaded_at = max(
            (v.loaded_at or 0 for v in record.versions if v.state == "loaded"), default=0
        )
        yield FileRow(
            *(loop.pipeline.name, file, state, rows, reason),
            version=last.number if last else None,
            name=file.rpartition("/")[2],
            path=loop.source.address(file),
            size=record.size,
            modified=as_time(record.modified),
            processed=state == "loaded",
            hash=last.hash if last else None,
            loaded_at=as_time(loaded_at) if loaded_at else None,
            place=record.place,
        )


def left_out_rows(loop: Loop, listing: Listing) -> Iterator[FileRow]:
    for file, reason in listing.left_out.items():
        yield FileRow(
            *(loop.pipeline.name, file, "skipped", 0, f"It is left out: {reason}."),
            name=file.rpartition("/")[2],
            path=loop.source.address(file),
            place="source",
        )


def version_rows(loop: Loop) -> Iterator[FileRow]:
    for file, record in sorted(loop.book.files.items()):
        for row in history_rows(record):
            yield FileRow(
                *(loop.pipeline.name, file, row.state, row.rows, row.reason),
                version=row.version or None,
                name=file.rpartition("/")[2],
                path=loop.source.address(file),
                size=row.size,
                modified=row.modified,
                processed=row.loaded_at is not None,
                hash=row.hash,
                loaded_at=row.loaded_at,
                place=record.place,
            )
