"""One command's wall time, from start to exit, and the peak memory of its whole process tree."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.environment import variables

_BETWEEN_SAMPLES = 0.05


class Run(NamedTuple):
    seconds: float
    peak_mb: float


class Failed(Exception):
    """A contender stopped with an error, or gave a wrong answer."""


def measure(command: Sequence[str | Path], folder: Path) -> Run:
    """Memory is the sampled sum of resident sizes, so a page that is shared counts repeatedly."""
    log, ended, samples = folder / "output.log", threading.Event(), [0]

    def watch(root: psutil.Process) -> None:
        while True:
            with suppress(psutil.Error):
                samples.append(sum(map(_resident, [root, *root.children(recursive=True)])))
            if ended.wait(_BETWEEN_SAMPLES):
                return

    with log.open("wb") as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=variables(),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        watcher = threading.Thread(target=watch, args=[psutil.Process(process.pid)])
        watcher.start()
        try:
            process.wait()
            seconds = time.perf_counter() - started
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
            ended.set()
            watcher.join()
    if process.returncode:
        raise Failed(f"exit {process.returncode}, see {log}")
    return Run(seconds, max(samples) / 1e6)


def _resident(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return int(process.memory_info().rss)
    return 0
