"""What can be checked about a pipeline's table once a run is done."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from fileloop_assets.loop.expect import is_late, last_arrival, not_sent
from fileloop_assets.loop.history import as_time
from fileloop_assets.loop.opened import Loop
from fileloop_assets.loop.sync import Report
from fileloop_assets.loop.verdict import verdict
from fileloop_assets.settings.model import Pipeline


class Check(NamedTuple):
    name: str
    description: str
    is_grave: bool
    findings: Callable[[Loop, Report], Sequence[str]]
    """One line for each thing that is wrong. The caller holds the lock."""


def checks_of(pipeline: Pipeline) -> list[Check]:
    checks = [
        Check("rows_reconcile", "The table has the rows that its history counts.", True, _rows),
        Check("no_failed_files", "No file is failed.", True, _failed),
        Check("columns_steady", "This run met no new, missing or retyped column.", False, _drift),
        Check("no_duplicate_files", "No two loaded files have the same bytes.", False, _twins),
    ]
    if pipeline.expect.every_hours:
        checks.append(Check("files_on_time", "A file arrived within the interval.", False, _late))
    if pipeline.expect.values:
        checks.append(Check("all_have_sent", "Every expected sender has sent.", False, _unsent))
    return checks


def miscounted(loop: Loop, files: Collection[str] | None = None) -> dict[str, str]:
    """The files, of those or of all, whose rows in the table are not as many as were loaded."""
    records = loop.book.files
    found = loop.target.count_rows(files)
    loaded = {file: verdict(records[file]).rows for file in files or records if file in records}
    return {
        file: f"The table has {found.get(file, 0):,} rows of {file}, but {rows:,} were loaded. "
        "`fileloop run --rebuild` loads them again."
        for file, rows in loaded.items()
        if found.get(file, 0) != rows
    }


def _rows(loop: Loop, report: Report) -> list[str]:
    # A run that touched a few files counts only those, so that its cost follows the change.
    book, done = loop.book, report.published
    touched = {*report.tried, *((*done.added, *done.replaced, *done.removed) if done else ())}
    is_few = 0 < len(touched) * 2 < len(book.files)
    wrong = miscounted(loop, {*touched, *book.pipeline.miscounted} if is_few else None)
    book.put_pipeline(replace(book.pipeline, miscounted=tuple(wrong)))
    return list(wrong.values())


def _failed(loop: Loop, _report: Report) -> list[str]:
    verdicts = map(verdict, loop.book.files.values())
    return [str(one.reason) for one in verdicts if one.state == "failed"]


def _drift(_loop: Loop, report: Report) -> list[str]:
    return report.notes


def twins(loop: Loop) -> list[list[str]]:
    """Each group of loaded files that have the same bytes."""
    files = defaultdict(set)
    for file, record in loop.book.files.items():
        for version in record.versions:
            if version.state == "loaded" and version.rows:
                files[version.hash].add(file)
    return [sorted(same) for same in files.values() if len(same) > 1]


def _twins(loop: Loop, _report: Report) -> list[str]:
    return [f"Same bytes: {', '.join(same)}." for same in twins(loop)]


def _late(loop: Loop, _report: Report) -> list[str]:
    if not is_late(loop):
        return []
    last = last_arrival(loop)
    return [f"No file has arrived since {as_time(last):%F %H:%M} UTC." if last else "No file yet."]


def _unsent(loop: Loop, _report: Report) -> list[str]:
    return [not_sent_line(labels) for labels in not_sent(loop)]


def not_sent_line(labels: dict[str, str]) -> str:
    return "Not sent: " + ", ".join(f"{name} {value}" for name, value in labels.items()) + "."
