"""A folder on an SFTP server."""

import errno
import struct
from collections import deque
from contextlib import suppress
from itertools import islice

from fileloop_assets.settings.model import Pipeline
from fileloop_assets.sources import ssh
from fileloop_assets.sources.connection import Facts, Place, Receiver
from fileloop_assets.sources.options import Options
from fileloop_assets.sources.sftp_wire import Ask, Wire, string
from fileloop_assets.sources.spelling import encode

_BLOCK = 1 << 15  # the most that every server must accept
_LARGEST_BLOCK = 1 << 18
_SMALLEST_BLOCK = 1 << 12
_IN_FLIGHT = 1 << 22
_LIMITS = b"limits@openssh.com"
_NO_ATTRIBUTES = bytes(4)
_TO_READ = (0x01).to_bytes(4) + _NO_ATTRIBUTES
_TO_WRITE = (0x02 | 0x08 | 0x10).to_bytes(4) + _NO_ATTRIBUTES  # write, create, truncate


def place(pipeline: Pipeline) -> Place:
    options = Options(pipeline)
    options.allow((*ssh.OPTIONS, "encoding"), "an SFTP source")
    server, encoding = options.server(22), options.encoding()
    login = ssh.Login(server, options, pipeline.source.timeout_seconds)
    return Place(server.root, server.address, lambda: Sftp(Wire(login.open()), encoding))


class Sftp:
    """A `Connection` over SFTP."""

    def __init__(self, wire: Wire, encoding: str) -> None:
        self._wire = wire
        self._encoding = encoding
        self._block = _BLOCK
        try:
            if _LIMITS in wire.greet():
                limits = wire.call(Ask.EXTENDED, string(_LIMITS))
                limits.number(8)
                self._block = min(limits.number(8) or _BLOCK, _LARGEST_BLOCK)
        except BaseException:
            wire.close()
            raise

    def scan(self, folder: str) -> list[tuple[str, Facts]]:
        handle = string(self._wire.call(Ask.OPENDIR, self._name(folder)).string())
        found = []
        try:
            while not (page := self._wire.call(Ask.READDIR, handle)).is_spent:
                for _ in range(page.number()):
                    name = self._text(page.string())
                    page.data()
                    found.append((name, page.facts()))
        finally:
            self._close_later(handle)
        return found

    def look(self, path: str) -> Facts:
        return self._wire.call(Ask.LSTAT, self._name(path)).facts()

    def resolve(self, path: str) -> str:
        return self._real_path(self._wire.ask(Ask.REALPATH, self._name(path)))

    def read(self, path: str, receiver: Receiver) -> None:
        at, is_done = 0, False
        while not is_done:
            at, is_done = self._read_from(at, self._name(path), receiver)

    def write(self, path: str, data: bytes) -> None:
        handle = string(self._wire.call(Ask.OPEN, self._name(path) + _TO_WRITE).string())
        try:
            for at in range(0, len(data), _BLOCK):
                self._wire.call(Ask.WRITE, handle + at.to_bytes(8) + string(data[at : at + _BLOCK]))
        except OSError:
            self._close_later(handle)
            raise
        self._wire.call(Ask.CLOSE, handle)

    def make_folder(self, path: str) -> None:
        self._wire.call(Ask.MKDIR, self._name(path) + _NO_ATTRIBUTES)

    def rename(self, old: str, new: str) -> None:
        try:
            self._wire.call(Ask.RENAME, self._name(old) + self._name(new))
        except OSError as error:
            # SFTP's rename never overwrites, but says only "Failure" when the name is taken.
            if error.errno == errno.EIO:
                with suppress(FileNotFoundError):
                    self.look(new)
                    raise FileExistsError from None
            raise

    def remove(self, path: str) -> None:
        self._wire.call(Ask.REMOVE, self._name(path))

    def close(self) -> None:
        self._wire.close()

    def _read_from(self, at: int, name: bytes, receiver: Receiver) -> tuple[int, bool]:
        """Open a file and read on from an offset: two round trips in all for a small one.

        Returns the offset reached, and False if the server cut a block short and has more to give.
        """
        wire = self._wire
        wire.forget()
        resolving = wire.ask(Ask.REALPATH, name)
        handle = string(wire.call(Ask.OPEN, name + _TO_READ).string())
        # One byte more than was listed shows a file that is longer than its listing.
        offsets = range(at, receiver.size + 1, self._block)
        asked: deque[int] = deque()
        looking = closing = None
        try:
            receiver.admit(self._real_path(resolving))
            unasked = iter(offsets)
            for offset in offsets:
                # Topping up by halves lets many requests share a packet.
                if closing is None and len(asked) * self._block <= _IN_FLIGHT // 2:
                    for ahead in islice(unasked, min(_IN_FLIGHT // 2 // self._block, 64)):
                        count = min(self._block, receiver.size + 1 - ahead)
                        asked.append(wire.ask(Ask.READ, handle + struct.pack(">QI", ahead, count)))
                        if ahead == offsets[-1]:
                            looking = wire.ask(Ask.STAT, name)
                            closing = wire.ask(Ask.CLOSE, handle)
                reply = wire.answer(asked.popleft())
                if reply.is_spent or not (data := reply.data()):
                    break
                receiver.write(data)
                at = offset + len(data)
                if len(data) != self._block and at < receiver.size:
                    self._block = max(len(data), _SMALLEST_BLOCK)
                    return at, False
            receiver.compare(wire.answer(looking or wire.ask(Ask.STAT, name)).facts())
            if closing:
                wire.answer(closing)
            return at, True
        finally:
            if closing is None:
                self._close_later(handle)

    def _close_later(self, handle: bytes) -> None:
        """Nobody waits for the answer, and a lost connection shows at its next use."""
        self._wire.ask(Ask.CLOSE, handle)
        self._wire.forget()
        with suppress(OSError):
            self._wire.send()

    def _real_path(self, ticket: int) -> str:
        reply = self._wire.answer(ticket)
        reply.number()
        return self._text(reply.string())

    def _name(self, path: str) -> bytes:
        return string(encode(path, self._encoding))

    def _text(self, raw: bytes) -> str:
        return raw.decode(self._encoding, "surrogateescape")
