"""One run of one pipeline, from listing to table. Every way in ends here."""

import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial

from fileloop_assets.errors import FileloopError
from fileloop_assets.loop import amend, tidy
from fileloop_assets.loop.batches import Batches
from fileloop_assets.loop.choose import to_shape
from fileloop_assets.loop.fetch import fetch
from fileloop_assets.loop.fit import Staged, fit
from fileloop_assets.loop.history import reconcile
from fileloop_assets.loop.listing import Listing, list_source
from fileloop_assets.loop.look import Look, look
from fileloop_assets.loop.notify import notify
from fileloop_assets.loop.opened import Loop, Progress
from fileloop_assets.loop.publish import Published, publish
from fileloop_assets.loop.stage import record_results, shape_versions
from fileloop_assets.records import VersionId
from fileloop_assets.shaping.outcomes import Shaped
from fileloop_assets.state.files import Place, Version


@dataclass(frozen=True)
class Request:
    """What a run is asked to do. The default is everything that is due."""

    files: Collection[str] | None = None
    fetch: bool = True
    shape: bool = True
    publish: bool = True
    again: bool = False
    """Do the files over even if nothing about them has changed."""
    rehash: bool = False
    rebuild: bool = False
    take_over: bool = False
    wait_to_settle: bool = True


@dataclass
class Report:
    """What a run did. It is filled in as the run goes, so it holds after an error too."""

    staged: dict[VersionId, Staged] = field(default_factory=dict)
    tried: set[str] = field(default_factory=set)
    """The files that were read, well or not."""
    published: Published | None = None
    notes: list[str] = field(default_factory=list)
    """What happened to the columns."""
    warnings: list[str] = field(default_factory=list)
    cleared: Mapping[str, Place] = field(default_factory=dict)
    error: FileloopError | None = None


def sync(
    loop: Loop,
    request: Request,
    batches: Batches,
    progress: Progress = lambda *_: None,
    seen: Look | None = None,
) -> Report:
    """`seen` is a look whose files the caller has just fetched, every one."""
    report = Report()
    try:
        with loop.locked():
            reconcile(loop, take_over=request.take_over)
            if request.rebuild:
                amend.redo(loop, loop.book.files, revive=False)
            elif request.again and request.shape:
                amend.redo(loop, request.files or (), revive=True)
        seen = seen or _ingest(loop, request, batches, progress)
        listing = (lambda: seen.listing) if seen else cache(partial(list_source, loop))
        if request.shape or request.publish:
            _shape_and_publish(loop, request, batches, listing, progress, report)
        else:
            _try_reading(loop, request, batches, listing, progress)
        if request.publish and not loop.dry:
            _tidy(loop, request, seen, report)
        if not loop.dry and (warning := notify(loop)):
            report.warnings.append(warning)
    except FileloopError as error:
        report.error = error
    return report


def _ingest(loop: Loop, request: Request, batches: Batches, progress: Progress) -> Look | None:
    """Look at the source, wait for what is settling, and fetch what is ready."""
    files = request.files
    if not request.fetch:
        # Shaping alone uses the kept bytes, so only a file that has none is fetched.
        kept = {file for file, record in loop.book.files.items() if record.versions}
        files = set(files or ()) - kept if request.shape else set()
        if not files:
            return None
    rehash = request.rehash or (files if request.again and files else False)
    with loop.locked():
        seen = look(loop, rehash=rehash)
    times = [at for file, at in seen.settling.items() if files is None or file in files]
    if times and request.wait_to_settle:
        progress("Waiting for files to settle", 0, len(times))
        time.sleep(max(0, max(times) - time.time()) + 0.01)
        with loop.locked():
            seen = look(loop, rehash=rehash)
    ready = [listed for file, listed in seen.ready.items() if files is None or file in files]
    if ready:
        fetch(loop, seen.listing, ready, batches, progress)
    return seen


def _due(loop: Loop, request: Request) -> dict[VersionId, Version]:
    due = to_shape(loop.book.files, loop.pipeline.source, loop.recipes)
    if not request.shape:
        # The summary alone refills what was shaped before, and starts on nothing new.
        return {key: version for key, version in due.items() if version.recipe or version.redo}
    if request.files is None:
        return due
    return {key: version for key, version in due.items() if key.file in request.files}


def _shape_and_publish(
    loop: Loop,
    request: Request,
    batches: Batches,
    listing: Callable[[], Listing],
    progress: Progress,
    report: Report,
) -> None:
    """Each refusal can bring another version into play, so this goes round until none is left."""
    due = _due(loop, request)
    while True:
        results = shape_versions(loop, due, batches, listing, progress)
        for key, done in results.items():
            report.tried.add(key.file)
            if done and done.part and isinstance(done.outcome, Shaped):
                report.staged[key] = Staged(done.outcome, done.part, done.item)
        with loop.locked() as book:
            record_results(loop, due, results)
            book.save()
            state = reconcile(loop, take_over=request.take_over)
            if due := _due(loop, request):
                continue
            if fitted := fit(loop, state, report.staged):
                report.notes = list(fitted.notes)
                if not request.publish:
                    return
                progress("Loading", 0, len(fitted.staged))
                batches.make_room()
                if published := publish(loop, state, fitted):
                    report.published = published
                    return
            due = _due(loop, request)


def _try_reading(
    loop: Loop,
    request: Request,
    batches: Batches,
    listing: Callable[[], Listing],
    progress: Progress,
) -> None:
    """Show that the raw files are readable, and stage nothing."""
    due = _due(loop, replace(request, shape=True))
    results = shape_versions(loop, due, batches, listing, progress)
    unreadable = {
        key: done
        for key, done in results.items()
        if done is None or not (isinstance(done.outcome, Shaped) or done.outcome.readable)
    }
    with loop.locked():
        record_results(loop, due, unreadable)
        tidy.prune(loop)


def _tidy(loop: Loop, request: Request, seen: Look | None, report: Report) -> None:
    with loop.locked() as book:
        tidy.prune(loop)
        if seen and tidy.leaving(loop, seen.listing):
            state = reconcile(loop, take_over=request.take_over)
            report.cleared = tidy.clear_source(loop, seen.listing)
            # The history in the target says where each file is now.
            staged = any(v.part for record in book.files.values() for v in record.versions)
            if not staged and (fitted := fit(loop, state, {})):
                publish(loop, state, fitted)
