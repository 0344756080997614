"""A source built from one protocol's primitives: each operation, and what its faults mean."""

import itertools
import os
import posixpath
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

from fileloop_assets.errors import BadFile, SourceError
from fileloop_assets.settings import places
from fileloop_assets.settings.secrets import scrub
from fileloop_assets.sources.base import Entry
from fileloop_assets.sources.connection import PASSING, Changed, Connection, Place, reason
from fileloop_assets.sources.download import Download, Short, SinkFailed
from fileloop_assets.sources.pool import Pool
from fileloop_assets.sources.spelling import is_safe, unspell
from fileloop_assets.sources.tree import Tree, below, local_path, look

T = TypeVar("T")

_PACKED = (".gz", ".bz2", ".xz", ".zst")


class Folder:
    """A `Source`, on any protocol."""

    def __init__(self, place: Place, settings: places.Source) -> None:
        self._place = place
        self._settings = settings
        self._pool = Pool(place.connect, settings.connections)
        self._tree = Tree(place)

    def __repr__(self) -> str:
        return f"<source {self.address()}>"

    def address(self, file: str = "") -> str:
        if not file:
            return self._place.address
        if self._place.is_local:
            return os.path.join(self._place.address, file.replace("/", os.sep))  # noqa: PTH118
        return posixpath.join(self._place.address, file)

    def list(self, descend: Callable[[str], bool]) -> list[Entry]:
        return self._run(lambda connection: sorted(self._tree.walk(connection, descend)))

    def fetch(self, entry: Entry, sink: BinaryIO) -> bool:
        download = Download(entry, sink, self._tree.is_inside)

        def read(connection: Connection) -> bool:
            download.start()
            connection.read(self._tree.path(connection, entry), download)
            download.finish()
            return True

        try:
            return self._on_file(entry, "read", read) or False
        except SinkFailed as failed:
            raise failed.error from None

    def move(self, entry: Entry, folder: str) -> str | None:
        tried: str | None = None

        def rename(connection: Connection) -> str | None:
            nonlocal tried
            old = self._tree.path(connection, entry)
            if not self._tree.is_as_listed(connection, old, entry):
                # The connection may have dropped between the move and its answer.
                return tried if tried and not look(connection, old) else None
            tried = None
            for name in _numbered(posixpath.join(folder, entry.file)):
                new = self._tree.prepared(connection, name)
                if not look(connection, new):
                    tried = name
                    with suppress(FileExistsError):
                        connection.rename(old, new)
                        break
            return tried

        return self._on_file(entry, f"moved to {folder}", rename)

    def delete(self, entry: Entry) -> bool:
        tried = False

        def remove(connection: Connection) -> bool:
            nonlocal tried
            path = self._tree.path(connection, entry)
            if not self._tree.is_as_listed(connection, path, entry):
                return tried and not look(connection, path)
            tried = True
            connection.remove(path)
            return True

        return self._on_file(entry, "deleted", remove) or False

    def write(self, path: str, data: bytes) -> None:
        def put(connection: Connection) -> None:
            whole = self._tree.prepared(connection, path)
            if (there := look(connection, whole)) and there.kind == "link":
                connection.remove(whole)
            connection.write(whole, data)

        self._run(put, f"{path} cannot be written")

    def below_root(self, path: str) -> str | None:
        root = self._place.root
        if self._place.is_local:
            whole = os.path.realpath(Path(root, local_path(path)))
            return below(Path(os.path.realpath(root)).as_posix(), Path(whole).as_posix())
        if path.startswith(("/", "..")) and not root.startswith("/"):
            root = self._run(self._tree.root)
        return below(posixpath.normpath(root), posixpath.normpath(posixpath.join(root, path)))

    def close(self) -> None:
        self._pool.close()

    def _is_at_fault(self, connection: Connection, entry: Entry) -> bool:
        """Servers word a refusal and a vanished file alike, so a second look tells them apart."""
        try:
            return self._tree.is_as_listed(connection, self._tree.path(connection, entry), entry)
        except PASSING:
            raise
        except OSError:
            return True

    def _on_file(self, entry: Entry, verb: str, work: Callable[[Connection], T]) -> T | None:
        """The result of work on one file, or None if it vanished or changed."""
        if not all(is_safe(unspell(step), self._place.forbidden) for step in entry.file.split("/")):
            raise BadFile(f"{entry.file!r}: the name is not safe to use. Rename the file.")

        def guarded(connection: Connection) -> T | OSError | None:
            self._tree.root(connection)
            try:
                return work(connection)
            except PASSING:
                raise
            except Changed:
                return None
            except OSError as error:
                self._tree.root(connection, afresh=True)
                return error if self._is_at_fault(connection, entry) else None

        try:
            result = self._run(guarded)
        except Short as short:
            result = short
        if isinstance(result, OSError):
            message = self._scrub(f"{entry.file}: cannot be {verb}: {reason(result)}.")
            raise BadFile(message, retryable=isinstance(result, Short)) from None
        return result

    def _run(self, work: Callable[[Connection], T], doing: str = "") -> T:
        try:
            return self._pool.run(work)
        except Short:
            raise
        except SourceError as error:
            problem, retryable = str(error), error.retryable
        except TimeoutError:
            seconds = self._settings.timeout_seconds
            problem = f"no answer for {seconds:g} s. If it is slow, raise source.timeout_seconds."
            retryable = True
        except OSError as error:
            problem = f"{doing}: {reason(error)}." if doing else f"{reason(error)}."
            retryable = isinstance(error, ConnectionError)
        # Raised out here so that it has no context: a library's error may hold a secret.
        raise SourceError(f"{self.address()}: {self._scrub(problem)}", retryable=retryable)

    def _scrub(self, text: str) -> str:
        text = scrub(text, self._settings.url, self._settings.options)
        return text.encode(errors="backslashreplace").decode()


def _numbered(path: str) -> Iterator[str]:
    """a.csv, then a.1.csv, a.2.csv and so on."""
    yield path
    stem, ending = posixpath.splitext(path)
    if ending.lower() in _PACKED:
        stem, inner = posixpath.splitext(stem)
        ending = inner + ending
    yield from (f"{stem}.{number}{ending}" for number in itertools.count(1))
