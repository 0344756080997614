"""Takes a pipeline through one run for the command line, and says what came of it."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Self

from fileloop_assets.cli.output import complain, count, progress_bar, say
from fileloop_assets.errors import FileloopError
from fileloop_assets.loop.batches import Batches
from fileloop_assets.loop.checks import not_sent_line, twins
from fileloop_assets.loop.due import find_due
from fileloop_assets.loop.expect import not_sent
from fileloop_assets.loop.fetch import fetch
from fileloop_assets.loop.look import Look
from fileloop_assets.loop.opened import Loop, Progress, open_loop
from fileloop_assets.loop.sync import Report, Request, sync
from fileloop_assets.loop.verdict import tally, verdict
from fileloop_assets.loop.workers import Workers
from fileloop_assets.settings.project import Project
from fileloop_assets.shaping.reasons import listed

if TYPE_CHECKING:
    from fileloop_assets.orchestration.launch import Instance

_MOST_LINES = 20


class Runner:
    """The workers and the Dagster instance start when first needed, and serve every pipeline."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._stack = ExitStack()
        self._workers = self._stack.enter_context(Workers(project.settings.workers))
        self._instance: Instance | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def run(self, name: str, request: Request, *, dry: bool = False) -> int:
        """Returns the exit code."""
        try:
            with open_loop(self._project, name, dry=dry) as loop:
                report = self._dry_run(loop, request) if dry else self.load(loop, request)
                return _summarise(loop, report)
        except FileloopError as error:
            complain(f"{name}: {error}")
            return 2

    def load(self, loop: Loop, request: Request) -> Report:
        name = loop.pipeline.name
        with (
            progress_bar(name) as progress,
            loop.locks.hold(f"command-{name}"),
            Batches(loop, self._workers) as batches,
        ):
            seen = None
            if request.fetch:
                due = find_due(loop, rehash=request.rehash, take_over=request.take_over)
                ready, settling = list(due.look.ready.values()), due.look.settling
                if not (due.files or settling or due.chores or request.rebuild):
                    return Report()
                # Dagster takes a second or two to start, in which the workers can be shaping.
                batches.expect([*due.files.values(), *(loop.book.files[f].size for f in settling)])
                fetch(loop, due.look.listing, ready, batches, progress)
                records = [loop.book.files.get(one.entry.file) for one in ready]
                if not settling and all(one and one.seen == one.fetched for one in records):
                    seen = due.look
            request = replace(request, rehash=False)
            return self._through_dagster(loop, request, batches, progress, seen)

    def _through_dagster(
        self, loop: Loop, request: Request, batches: Batches, progress: Progress, seen: Look | None
    ) -> Report:
        from fileloop_assets.orchestration.launch import execute, open_instance

        report = Report()

        def run(request: Request) -> Report:
            nonlocal report
            report = sync(loop, request, batches, progress, seen)
            progress("Recording in Dagster", 0, len(report.staged))
            return report

        if self._instance is None:
            self._instance = self._stack.enter_context(open_instance(loop))
        try:
            execute(self._instance, loop, request, run)
        except FileloopError as error:
            report.error = error
        return report

    def _dry_run(self, loop: Loop, request: Request) -> Report:
        with progress_bar(loop.pipeline.name) as progress, Batches(loop, self._workers) as batches:
            return sync(loop, request, batches, progress)


def _summarise(loop: Loop, report: Report) -> int:
    name, records = loop.pipeline.name, loop.book.files
    verdicts = {file: verdict(record) for file, record in sorted(records.items())}
    done = report.published
    if done or not report.error:
        changes = done.changes() if done else {}
        say(f"{name}: {_headline(changes, loop.dry)} Files: {tally(records.values())}.")
        if loop.dry:
            _lines(
                [
                    f"{verb} {file} ({count(rows, 'row')})"
                    for verb, files in changes.items()
                    for file, rows in files.items()
                ],
                most=None,
            )
        elif any(changes.values()):
            say(f"  Target: {loop.target.address()}")
    if not records and not report.error and loop.pipeline.source.after_load == "keep":
        _lines(["No file counts as data. `fileloop check` says what was left out."], "yellow")
    _lines([*report.notes, *report.warnings], "yellow")
    touched = {*report.tried, *report.cleared}
    _lines(
        [
            one.reason if file in one.reason else f"{file}: {one.reason}"
            for file, one in verdicts.items()
            if one.reason
            and (one.state == "waiting" or (one.state == "loaded" and file in touched))
            if not report.error
        ],
        "yellow",
    )
    _lines(
        [
            f"{listed(same)} have the same bytes, and each has its rows in the table. "
            "`fileloop retract` takes a copy out."
            for same in (twins(loop) if done else ())
            if not touched.isdisjoint(same)
        ],
        "yellow",
    )
    _lines([not_sent_line(labels) for labels in not_sent(loop)], "yellow")
    for place in dict.fromkeys(report.cleared.values()):
        _lines([f"{count(list(report.cleared.values()).count(place), 'file')} {place}."])
    failed = [one.reason for one in verdicts.values() if one.state == "failed"]
    _lines([f"{'would refuse' if loop.dry else 'failed:'} {reason}" for reason in failed], "red")
    if report.error:
        complain(f"{name}: {report.error}")
        return 2
    return 1 if failed else 0


def _headline(changes: Mapping[str, Mapping[str, int]], dry: bool) -> str:
    parts = [
        f"{verb if dry else verb.removesuffix('e') + 'ed'} "
        f"{count(len(files), 'file')} ({count(sum(files.values()), 'row')})"
        for verb, files in changes.items()
        if files
    ]
    if not parts:
        return "no rows would change." if dry else "no rows changed."
    return f"{'would ' * dry}{', '.join(parts)}."


def _lines(lines: list[str], colour: str | None = None, most: int | None = _MOST_LINES) -> None:
    for line in lines[:most]:
        say("  " + line.replace("\n", "\n    "), colour)
    if most and len(lines) > most:
        say(f"  and {len(lines) - most:,} more: see `fileloop status`.", colour)
