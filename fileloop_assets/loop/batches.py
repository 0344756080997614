"""One run's queue for the workers. Files join it once fetched, so that shaping starts early."""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

from fileloop_assets.loop.opened import Loop
from fileloop_assets.loop.workers import BATCH_BYTES, BATCH_FILES, Done, Task, Workers

_LARGE_LOAD = 8 * BATCH_BYTES


class Batches:
    def __init__(self, loop: Loop, workers: Workers) -> None:
        self._pipeline, self._folder = loop.pipeline, loop.staged / loop.run_id
        self._workers = workers
        self._threads = ThreadPoolExecutor(workers.most)
        self._open: dict[Task, None] = {}
        self._open_bytes = self._taken_bytes = 0
        self._sent: dict[Task, tuple[Future[list[Done]], int]] = {}

    def expect(self, sizes: Iterable[int]) -> None:
        self._workers.warm(sizes)

    def add(self, task: Task) -> None:
        """Queue a file, unless it is queued already."""
        if task in self._open or task in self._sent:
            return
        if self._open_bytes + task.size > BATCH_BYTES:
            self.send()
        self._open[task] = None
        self._open_bytes += task.size
        if self._open_bytes >= BATCH_BYTES or len(self._open) >= BATCH_FILES:
            self.send()

    def send(self) -> None:
        """Hand over the files that wait for their batch to fill."""
        if tasks := list(self._open):
            future = self._threads.submit(self._workers.shape, self._pipeline, tasks, self._folder)
            self._sent |= {task: (future, at) for at, task in enumerate(tasks)}
            self._open, self._open_bytes = {}, 0

    def take(self, task: Task) -> Done:
        """Wait for a file's answer. Each answer is given once, since rows can have one owner."""
        self.add(task)
        if task in self._open:
            self.send()
        future, at = self._sent.pop(task)
        self._taken_bytes += task.size
        return future.result()[at]

    def make_room(self) -> None:
        """Before a large commit, end the idle workers, so that the target can have their memory."""
        if self._taken_bytes > _LARGE_LOAD and all(one.done() for one, _ in self._sent.values()):
            self._workers.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        if error or any(future.running() for future, _at in self._sent.values()):
            self._workers.close()
        self._threads.shutdown()
