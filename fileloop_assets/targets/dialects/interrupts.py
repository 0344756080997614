"""Lets Ctrl-C through drivers that, on the main thread, swallow it or make an error of it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")


def interruptibly(action: Callable[[], T], cancel: Callable[[], object]) -> T:
    """Run a statement on a thread of its own, and cancel it if this one is interrupted."""
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(action)
        try:
            return running.result()
        finally:
            # A cancel that comes before the statement has started is lost.
            while not running.done():
                with suppress(Exception):
                    cancel()
                wait([running], 0.1)
