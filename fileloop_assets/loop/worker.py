"""The child process that reads and shapes files, so that no file can take a run down.

It takes pickled tasks on standard input and answers on standard output, until its input ends.
"""

import gc
import os
import pickle
import signal
import sys
from pathlib import Path

import polars as pl

from fileloop_assets.errors import FileloopError
from fileloop_assets.loop import parts
from fileloop_assets.loop.shape import Input, shape_files
from fileloop_assets.settings.model import Pipeline
from fileloop_assets.state.locks import disk_error


def shape_part(
    pipeline: Pipeline, inputs: list[tuple[str, Path, tuple[str, ...]]], folder: Path
) -> parts.Outcomes:
    chunks = 0
    faults: list[OSError] = []

    def keep(chunk: pl.DataFrame) -> None:
        # A full disk is not the file's fault, so it must not reach the shaping as an exception.
        nonlocal chunks
        try:
            if not faults:
                parts.write_chunk(folder, chunks, chunk)
                chunks += 1
        except OSError as error:
            faults.append(error)

    try:
        folder.mkdir(parents=True, exist_ok=True)
        outcomes = shape_files([Input(*one) for one in inputs], pipeline, keep)
        if faults:
            raise faults[0]
        parts.seal(folder, chunks, outcomes)
    except OSError as error:
        raise disk_error(folder.parent, error) from None
    return outcomes


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Whatever a user's transform prints must not land among the answers.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    gc.freeze()
    answer: object = "ready"
    while True:
        try:
            pickle.dump(answer, answers)
            answers.flush()
            task = pickle.load(sys.stdin.buffer)
        except (EOFError, OSError, pickle.UnpicklingError):
            os._exit(0)
        try:
            answer = shape_part(*task)
        except FileloopError as error:
            answer = error


if __name__ == "__main__":
    main()
