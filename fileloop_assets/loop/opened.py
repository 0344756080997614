"""A pipeline with its source, target and state at hand."""

import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from fileloop_assets.errors import StateError
from fileloop_assets.loop.recipe import Recipes
from fileloop_assets.settings.model import Pipeline
from fileloop_assets.settings.project import Project
from fileloop_assets.sources import open_source
from fileloop_assets.sources.base import Source
from fileloop_assets.state.book import Book
from fileloop_assets.state.kept import Kept
from fileloop_assets.state.ledger import Ledger
from fileloop_assets.state.locks import Locks
from fileloop_assets.targets import open_target
from fileloop_assets.targets.base import Target

Progress = Callable[[str, int, int], None]
"""Told the step, and how many of how many files are through it."""


class Busy(StateError):
    """Another run holds the pipeline's lock, and the caller would not wait."""


@dataclass(frozen=True)
class Loop:
    project: Project
    pipeline: Pipeline
    source: Source
    target: Target
    book: Book
    kept: Kept
    locks: Locks
    recipes: Recipes
    ledger_id: str
    run_id: str
    staged: Path
    """The folder of shaped rows that wait to be published, a sub-folder for each run."""
    dry: bool
    wait: bool

    def is_alive(self, run_id: str) -> bool:
        """Whether some process is at work on this pipeline under that run's id."""
        return self.locks.is_alive(f"{self.pipeline.name}-{run_id}")

    @contextmanager
    def locked(self) -> Iterator[Book]:
        """The book, up to date and ours alone. It is saved when the block ends without an error."""
        if self.dry:
            yield self.book
            return
        with self.locks.hold(f"commit-{self.pipeline.name}", wait=self.wait) as held:
            if not held:
                raise Busy("Another run is writing this pipeline's table.", retryable=True)
            self.book.refresh()
            yield self.book
            self.book.save()


@contextmanager
def open_loop(
    project: Project,
    name: str,
    *,
    run_id: str | None = None,
    dry: bool = False,
    wait: bool = True,
) -> Iterator[Loop]:
    """`dry` keeps every change in memory. Without `wait`, a busy lock or target is an error."""
    pipeline = project.select([name])[0]
    run_id = run_id or str(uuid.uuid4())
    with ExitStack() as stack:
        staged = project.state_dir / "staged" / name
        if dry:
            staged = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fileloop-")))
        stack.callback(_clear_scratch, staged / run_id)
        ledger = Ledger(project)
        stack.callback(ledger.close)
        ledger_id = ledger.identity()
        kept = Kept(project, name, staged / run_id, dry=dry)
        kept.check_format()
        locks = Locks(ledger, project.state_dir)
        if not dry:
            if ledger_id is None:
                with locks.hold("create"):
                    ledger_id = ledger.identity() or ledger.create()
            stack.enter_context(locks.alive(f"{name}-{run_id}"))
        source = open_source(pipeline)
        stack.callback(source.close)
        book = Book(ledger if ledger_id else None, name)
        book.refresh()
        if dry:
            book.detach()
        yield Loop(
            project=project,
            pipeline=pipeline,
            source=source,
            target=open_target(pipeline, wait=wait),
            book=book,
            kept=kept,
            locks=locks,
            recipes=Recipes(pipeline),
            ledger_id=ledger_id or "",
            run_id=run_id,
            staged=staged,
            dry=dry,
            wait=wait,
        )


def _clear_scratch(folder: Path) -> None:
    shutil.rmtree(folder / "kept", ignore_errors=True)
    if folder.is_dir() and not any(folder.iterdir()):
        shutil.rmtree(folder, ignore_errors=True)
