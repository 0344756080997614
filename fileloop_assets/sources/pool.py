"""Keeps connections for reuse, and tries again after a fault that may pass."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from fileloop_assets.errors import SourceError
from fileloop_assets.sources.connection import PASSING, Connection

T = TypeVar("T")

PAUSES: tuple[float, ...] = (0.1, 0.5, 2)
"""Seconds before each further try."""


class Pool:
    """At most `limit` connections, each opened when a thread finds none idle."""

    def __init__(self, connect: Callable[[], Connection], limit: int) -> None:
        self._connect = connect
        self._limit = self._most = limit
        self._idle: list[Connection] = []
        self._busy = 0
        self._opening = 0
        self._closings = 0
        self._turn = threading.Condition()

    def run(self, work: Callable[[Connection], T]) -> T:
        """Do some work on a connection, and again on a new one after a passing fault.

        Work that raises may have left replies unread, so its connection is not used again.
        """
        timed_out = False
        for pause in PAUSES:
            try:
                return self._once(work)
            except PASSING as fault:
                # Each time-out has cost a long wait already, so only the first is forgiven.
                if isinstance(fault, TimeoutError):
                    if timed_out:
                        raise
                    timed_out = True
            # What cut this connection has probably cut the idle ones.
            self._close_idle()
            time.sleep(pause)
        return self._once(work)

    def close(self) -> None:
        """Close every connection, a busy one when its work ends. Later work opens new ones."""
        with self._turn:
            self._closings += 1
        self._close_idle()

    def _close_idle(self) -> None:
        with self._turn:
            idle, self._idle = self._idle, []
            self._limit = self._most
            self._turn.notify_all()
        for connection in idle:
            connection.close()

    def _once(self, work: Callable[[Connection], T]) -> T:
        closings = self._closings
        connection = self._take()
        reusable = False
        try:
            result = work(connection)
            reusable = True
            return result
        finally:
            with self._turn:
                self._busy -= 1
                if reusable := reusable and closings == self._closings:
                    self._idle.append(connection)
                self._turn.notify()
            if not reusable:
                connection.close()

    def _take(self) -> Connection:
        while True:
            with self._turn:
                self._turn.wait_for(lambda: self._idle or self._busy + self._opening < self._limit)
                if self._idle:
                    self._busy += 1
                    return self._idle.pop()
                self._opening += 1
            if connection := self._open():
                return connection

    def _open(self) -> Connection | None:
        """A new connection, or None if the server will give no more than it has given."""
        connection = None
        try:
            connection = self._connect()
        except (ConnectionError, SourceError):
            with self._turn:
                if not (working := self._busy + len(self._idle)):
                    raise
                self._limit = working
        finally:
            with self._turn:
                self._opening -= 1
                self._busy += connection is not None
                self._turn.notify_all()
        return connection
