"""Sockets and deadlines, with their failures put as `connection.py` asks."""

import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def dial(host: str, port: int, seconds: float) -> socket.socket:
    try:
        line = socket.create_connection((host, port), seconds)
    except TimeoutError:
        raise
    except OSError as error:
        raise ConnectionError(f"cannot connect to port {port}: {error.strerror}") from None
    # Requests are small and each is waited for, which Nagle's algorithm would delay.
    line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return line


def within(seconds: float, work: Callable[[], T]) -> T:
    """The result of work that has no time-out of its own. Late work is left behind."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome.result(seconds)
