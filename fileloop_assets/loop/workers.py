"""A pool of worker processes, and the search for the file that kills one."""

import math
import os
import pickle
import signal
import subprocess
import sys
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from fileloop_assets.errors import FileloopError
from fileloop_assets.settings.model import Pipeline
from fileloop_assets.shaping.outcomes import Refused, Shaped

BATCH_BYTES = 4_000_000
BATCH_FILES = 400
_MOST_WORKERS = 8
_DEATHS_ALONE = 3
"""One death may be a kill from outside. This many in a row, with no other file, are not."""
_KEEP_MEMORY = {
    "_RJEM_MALLOC_CONF": "dirty_decay_ms:5000,oversize_threshold:0",
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
}
"""For polars' allocator and glibc's: the next file reuses the pages, which are dear to get anew."""


class Task(NamedTuple):
    file: str
    path: Path
    sum_columns: tuple[str, ...]
    size: int


class Done(NamedTuple):
    outcome: Shaped | Refused
    part: Path | None = None
    item: int = 0


class Workers:
    """Processes start when there is work for them, or earlier through `warm`."""

    def __init__(self, most: int | None = None) -> None:
        self._cores = (
            len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        )
        self.most = most or min(self._cores, _MOST_WORKERS)
        self._idle: list[_Worker] = []
        self._all: list[_Worker] = []
        self._closed = False

    def warm(self, sizes: Iterable[int]) -> None:
        """Start the processes that files of these sizes will need, without waiting for them."""
        self._closed = False
        filled = sum(min(1, max(size / BATCH_BYTES, 1 / BATCH_FILES)) for size in sizes)
        wanted = min(self.most, math.ceil(filled))
        while len(self._all) < wanted:
            self._idle.append(self._start(wanted))

    def close(self) -> None:
        """End the processes. None starts again, for a batch that is under way, until `warm`."""
        self._closed = True
        self._idle.clear()
        while self._all:
            self._all.pop().stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self, peers: int) -> "_Worker":
        if self._closed:
            raise FileloopError("The run was stopped.", retryable=True)
        worker = _Worker(threads=max(1, self._cores // peers))
        self._all.append(worker)
        return worker

    def shape(self, pipeline: Pipeline, tasks: Sequence[Task], folder: Path) -> list[Done]:
        """One batch, on one worker. Parts go below the folder. Up to `most` threads may call."""
        for _ in range(_DEATHS_ALONE):
            part = folder / uuid.uuid4().hex[:12]
            try:
                worker = self._idle.pop()
            except IndexError:
                worker = self._start(self.most)
            answer = worker.ask((pipeline, [task[:3] for task in tasks], part))
            if answer is not None:
                self._idle.append(worker)
                if isinstance(answer, FileloopError):
                    raise answer
                return [Done(outcome, part, item) for item, outcome in enumerate(answer)]
            code = worker.stop()
            with suppress(ValueError):
                self._all.remove(worker)
            if len(tasks) > 1 and worker.is_ready:
                half = len(tasks) // 2
                return [
                    *self.shape(pipeline, tasks[:half], folder),
                    *self.shape(pipeline, tasks[half:], folder),
                ]
        if not worker.is_ready or code == -signal.SIGTERM:
            raise FileloopError(f"A worker process was stopped ({_named(code)}).", retryable=True)
        reason = (
            f"{tasks[0].file} killed the process that read it, {_DEATHS_ALONE} times in a row "
            f"({_named(code)}). It may need more memory than there is, or be damaged."
        )
        return [Done(Refused(reason, readable=False))]


class _Worker:
    def __init__(self, threads: int) -> None:
        self.is_ready = False
        environment = {"POLARS_MAX_THREADS": str(threads), **os.environ, **_KEEP_MEMORY}
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "fileloop_assets.loop.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
        )

    def ask(self, task: object) -> Sequence[Shaped | Refused] | FileloopError | None:
        """The worker's answer, or None if it died."""
        tasks, answers = self._process.stdin, self._process.stdout
        assert tasks and answers  # noqa: PT018
        try:
            if not self.is_ready:
                pickle.load(answers)
                self.is_ready = True
            pickle.dump(task, tasks)
            tasks.flush()
            answer: Sequence[Shaped | Refused] | FileloopError = pickle.load(answers)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(5)
            return None
        return answer

    def stop(self) -> int:
        self._process.kill()
        code = self._process.wait()
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with suppress(OSError):
                pipe.close()
        return code


def _named(code: int) -> str:
    return f"signal {signal.Signals(-code).name}" if code < 0 else f"exit code {code}"
