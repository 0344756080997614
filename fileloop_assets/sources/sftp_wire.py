"""Packets of SFTP version 3, over a paramiko channel.

paramiko's own client waits for each answer before it asks again, sends each request in a packet of
its own, and gives up on a whole listing at one name that is not UTF-8.
"""

import errno
import stat
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

import paramiko

from fileloop_assets.errors import SourceError
from fileloop_assets.sources.connection import Facts, Kind

_KINDS: dict[int, Kind] = {
    0: "file",  # some servers send permissions with no type
    stat.S_IFREG: "file",
    stat.S_IFDIR: "folder",
    stat.S_IFLNK: "link",
}
_INIT, _VERSION, _STATUS = 1, 2, 101
_OK, _END = 0, 1
_ERRORS = {2: errno.ENOENT, 3: errno.EACCES, 6: errno.ECONNRESET, 7: errno.ECONNRESET}
_HAS_SIZE, _HAS_OWNER, _HAS_MODE, _HAS_TIMES, _HAS_MORE = 1, 2, 4, 8, 1 << 31
_HEAD = struct.Struct(">IBI")
_LONGEST_PACKET = 1 << 24


class Ask(IntEnum):
    OPEN = 3
    CLOSE = 4
    READ = 5
    WRITE = 6
    LSTAT = 7
    OPENDIR = 11
    READDIR = 12
    REMOVE = 13
    MKDIR = 14
    REALPATH = 16
    STAT = 17
    RENAME = 18
    EXTENDED = 200


def string(data: bytes) -> bytes:
    return len(data).to_bytes(4) + data


class Reply:
    """The fields of one answer, read in order."""

    def __init__(self, body: bytes | memoryview) -> None:
        self._body = body
        self._at = 0

    @property
    def is_spent(self) -> bool:
        return self._at >= len(self._body)

    def number(self, width: int = 4) -> int:
        return int.from_bytes(self._take(width))

    def data(self) -> bytes | memoryview:
        return self._take(self.number())

    def string(self) -> bytes:
        return bytes(self.data())

    def facts(self) -> Facts:
        has = self.number()
        size = self.number(8) if has & _HAS_SIZE else 0
        self._take(8 if has & _HAS_OWNER else 0)
        mode = self.number() if has & _HAS_MODE else 0
        modified = self.number(8) & 0xFFFFFFFF if has & _HAS_TIMES else 0
        for _ in range(2 * self.number() if has & _HAS_MORE else 0):
            self.data()
        return Facts(_KINDS.get(mode & 0o170000, "other"), size, modified, f"{size}:{modified}")

    def _take(self, count: int) -> bytes | memoryview:
        start, self._at = self._at, self._at + count
        if self._at > len(self._body):
            raise ConnectionError("the server sent a broken SFTP packet")
        return self._body[start : self._at]


class Wire:
    """Requests queue up until an answer is wanted, so that several share one round trip."""

    def __init__(self, channel: paramiko.Channel) -> None:
        self._channel = channel
        self._outgoing = [_HEAD.pack(5, _INIT, 3)]
        self._incoming = memoryview(b"")
        self._last = 0
        self._wanted: set[int] = set()
        self._early: dict[int, tuple[int, Reply]] = {}

    def greet(self) -> set[bytes]:
        """Agree on the version, and return the names of the server's extensions."""
        length, kind, _ = _HEAD.unpack(self._take(_HEAD.size))
        if kind != _VERSION or not 5 <= length <= _LONGEST_PACKET:
            raise SourceError(
                "the server answered with something other than SFTP. "
                "Its owner should check that the user's login script prints nothing."
            )
        reply, names = Reply(self._take(length - 5)), set()
        while not reply.is_spent:
            names.add(reply.string())
            reply.data()
        return names

    def ask(self, kind: Ask, body: bytes) -> int:
        """Queue a request, and return the ticket for its answer."""
        self._last = ticket = (self._last + 1) & 0xFFFFFFFF
        self._outgoing.append(_HEAD.pack(len(body) + 5, kind, ticket) + body)
        self._wanted.add(ticket)
        return ticket

    def answer(self, ticket: int) -> Reply:
        """Wait for an answer. It is spent from the start if it says only "done" or "no more"."""
        while ticket not in self._early:
            length, kind, number = _HEAD.unpack(self._take(_HEAD.size))
            if not 5 <= length <= _LONGEST_PACKET:
                raise ConnectionError("the server sent a broken SFTP packet")
            reply = Reply(self._take(length - 5))
            if number in self._wanted:
                self._early[number] = kind, reply
        self._wanted.remove(ticket)
        kind, reply = self._early.pop(ticket)
        if kind != _STATUS:
            return reply
        if (code := reply.number()) in (_OK, _END):
            return Reply(b"")
        text = "Failure" if reply.is_spent else reply.string().decode(errors="replace")
        raise OSError(_ERRORS.get(code, errno.EIO), text)

    def call(self, kind: Ask, body: bytes) -> Reply:
        return self.answer(self.ask(kind, body))

    def send(self) -> None:
        if self._outgoing:
            requests, self._outgoing = self._outgoing, []
            with _faults():
                self._channel.sendall(b"".join(requests))

    def forget(self) -> None:
        """Drop the answers to everything asked so far."""
        self._wanted.clear()
        self._early.clear()

    def close(self) -> None:
        self._channel.get_transport().close()

    def _take(self, count: int) -> bytes | memoryview:
        pieces = []
        while len(self._incoming) < count:
            pieces.append(self._incoming)
            count -= len(self._incoming)
            self._incoming = memoryview(self._receive())
        last, self._incoming = self._incoming[:count], self._incoming[count:]
        return b"".join([*pieces, last]) if pieces else last

    def _receive(self) -> bytes:
        self.send()
        with _faults():
            if data := self._channel.recv(_LONGEST_PACKET):
                return data
            raise EOFError


@contextmanager
def _faults() -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise
    except (OSError, EOFError, paramiko.SSHException):
        raise ConnectionError("the connection was lost") from None
