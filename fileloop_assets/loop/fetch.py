"""Fetches files, and their companions' figures, into the kept store."""

import io
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from fileloop_assets.errors import BadFile
from fileloop_assets.loop.arrival import Fetched, movers_by_hash, record_arrival
from fileloop_assets.loop.batches import Batches
from fileloop_assets.loop.control import figures_in, summed_columns
from fileloop_assets.loop.listing import Listed, Listing
from fileloop_assets.loop.look import basis_of, missing_files, note_vanished
from fileloop_assets.loop.opened import Loop, Progress
from fileloop_assets.loop.workers import Task
from fileloop_assets.state.files import FileRecord, Hold

_LARGEST_COMPANION = 1_000_000
_SMALL_BYTES = 64_000


class _BadCompanion(BadFile):
    """Unlike a fault of the fetch, this one will not pass by itself."""


Outcome = Fetched | BadFile | None
"""None means that the file changed under the fetch, and waits for the next look."""


def fetch(
    loop: Loop, listing: Listing, files: Sequence[Listed], batches: Batches, progress: Progress
) -> None:
    """Fetch side by side without the lock, then record what came, even if the source then fails."""
    missing = missing_files(loop, listing)
    before = {file: loop.book.files[file] for file in [*missing, *(f.entry.file for f in files)]}
    outcomes: dict[str, Outcome] = {}
    batches.expect(listed.entry.size for listed in files)
    try:
        for listed, outcome in zip(files, _in_parallel(loop, files), strict=True):
            outcomes[listed.entry.file] = outcome
            if isinstance(outcome, Fetched):
                _queue_if_new(loop, outcome, batches)
            progress("Fetching", len(outcomes), len(files))
        batches.send()
    finally:
        with loop.locked() as book:
            missing = [
                file for file in missing if _is_as_before(book.files.get(file), before[file])
            ]
            hashes = {f: one.hash for f, one in outcomes.items() if isinstance(one, Fetched)}
            movers = movers_by_hash(loop, missing, hashes)
            for file, outcome in outcomes.items():
                if (record := book.files.get(file)) is None:
                    continue
                if not _is_as_before(record, before[file]) and isinstance(outcome, Fetched):
                    if record.fetched == outcome.listed.stamps:
                        continue
                    # Another run got there first. Only a fetch under the lock shows who is newer.
                    outcome = fetch_one(loop, outcome.listed)
                if isinstance(outcome, BadFile):
                    reason = str(outcome) if file in str(outcome) else f"{file}: {outcome}"
                    hold = Hold("failed", reason, passing=True)
                    if isinstance(outcome, _BadCompanion):
                        hold = Hold("failed", reason, basis=basis_of(loop, listing.files[file]))
                    book.put(replace(record, hold=hold))
                elif outcome:
                    record_arrival(loop, record, outcome, movers)
            note_vanished(loop, listing, missing)


def fetch_one(loop: Loop, listed: Listed) -> Outcome:
    try:
        figures = None
        if listed.companion and listed.own_companion:
            if listed.companion.size > _LARGEST_COMPANION:
                raise _BadCompanion(f"{listed.companion.file} is too large to be a control file.")
            text = io.BytesIO()
            if not loop.source.fetch(listed.companion, text):
                return None
            figures = figures_in(
                _decoded(loop, listed, text.getvalue()), loop.pipeline.source.control_patterns
            )
        digest = loop.kept.put(partial(loop.source.fetch, listed.entry))
    except BadFile as fault:
        return fault
    return Fetched(listed, digest, figures) if digest else None


def _queue_if_new(loop: Loop, fetched: Fetched, batches: Batches) -> None:
    entry = fetched.listed.entry
    known = loop.book.files[entry.file].source_version
    if (not known or known.hash != fetched.hash) and (path := loop.kept.path(fetched.hash)):
        sums = summed_columns(loop.pipeline, fetched.figures or {})
        batches.add(Task(entry.file, path, sums, entry.size))


def _is_as_before(now: FileRecord | None, before: FileRecord) -> bool:
    """Whether no other run has fetched or moved the file meanwhile."""
    if now is None or len(now.versions) != len(before.versions):
        return False
    return (now.fetched, now.place) == (before.fetched, before.place)


def _decoded(loop: Loop, listed: Listed, data: bytes) -> str:
    encoding = loop.pipeline.rules_for(listed.entry.file)[0].encoding
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise _BadCompanion(
            f"its control file is not {encoding} text. Save it in the encoding of its data file, "
            "which read.encoding names."
        ) from None


def _in_parallel(loop: Loop, files: Sequence[Listed]) -> Iterator[Outcome]:
    # Threads that copy small local files only fight over the interpreter's lock.
    is_light = all(one.entry.quiet_since and one.entry.size < _SMALL_BYTES for one in files)
    threads = 1 if is_light else loop.pipeline.source.connections
    size = max(1, min(32, len(files) // (threads * 4)))
    batches = [files[at : at + size] for at in range(0, len(files), size)]
    pool = ThreadPoolExecutor(threads)
    try:
        for outcomes in pool.map(lambda batch: [fetch_one(loop, one) for one in batch], batches):
            yield from outcomes
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
