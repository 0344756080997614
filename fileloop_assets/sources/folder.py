"""A source built from one protocol's primitives: the walk, the checks and the messages."""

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
from fileloop_assets.sources.connection import Changed, Connection, Facts, Place
from fileloop_assets.sources.download import Download, Short, SinkFailed
from fileloop_assets.sources.pool import PASSING, Pool
from fileloop_assets.sources.spelling import is_safe, spell, unspell

T = TypeVar("T")

_GONE = (FileNotFoundError, NotADirectoryError)
_PACKED = (".gz", ".bz2", ".xz", ".zst")


class Folder:
    """A `Source`, on any protocol."""

    def __init__(self, place: Place, settings: places.Source) -> None:
        self._place = place
        self._settings = settings
        self._pool = Pool(place.connect, settings.connections)
        self._real_root: str | None = None

    def __repr__(self) -> str:
        return f"<source {self.address()}>"

    def address(self, file: str = "") -> str:
        if self._place.is_local:
            return str(Path(self._place.address, file))
        return posixpath.join(self._place.address, file) if file else self._place.address

    def list(self, descend: Callable[[str], bool]) -> list[Entry]:
        return self._run(lambda connection: sorted(self._walk(connection, descend)))

    def fetch(self, entry: Entry, sink: BinaryIO) -> bool:
        steps = self._steps(entry)
        download = Download(entry, sink, self._is_inside)

        def read(connection: Connection) -> bool:
            download.start()
            connection.read(self._path(connection, steps), download)
            download.finish()
            return True

        try:
            return self._on_file(entry, "read", read) or False
        except SinkFailed as failed:
            raise failed.error from None

    def move(self, entry: Entry, folder: str) -> str | None:
        steps = self._steps(entry)
        tried: str | None = None

        def rename(connection: Connection) -> str | None:
            nonlocal tried
            old = self._path(connection, steps)
            if not self._is_as_listed(connection, old, entry):
                # The connection may have dropped between the move and its answer.
                return tried if tried and not _look(connection, old) else None
            tried = None
            for name in _numbered(posixpath.join(folder, entry.file)):
                new = self._prepared(connection, name)
                if not _look(connection, new):
                    tried = name
                    with suppress(FileExistsError):
                        connection.rename(old, new)
                        break
            return tried

        return self._on_file(entry, f"moved to {folder}", rename)

    def delete(self, entry: Entry) -> bool:
        steps = self._steps(entry)
        tried = False

        def remove(connection: Connection) -> bool:
            nonlocal tried
            path = self._path(connection, steps)
            if not self._is_as_listed(connection, path, entry):
                return tried and not _look(connection, path)
            tried = True
            connection.remove(path)
            return True

        return self._on_file(entry, "deleted", remove) or False

    def write(self, path: str, data: bytes) -> None:
        def put(connection: Connection) -> None:
            whole = self._prepared(connection, path)
            if (there := _look(connection, whole)) and there.kind == "link":
                connection.remove(whole)
            connection.write(whole, data)

        self._run(put, f"{path} cannot be written")

    def below_root(self, path: str) -> str | None:
        root = self._place.root
        if self._place.is_local:
            whole = os.path.realpath(Path(root, Path(path).expanduser()))
            return _below(Path(os.path.realpath(root)).as_posix(), Path(whole).as_posix())
        if path.startswith(("/", "..")) and not root.startswith("/"):
            root = self._run(self._root)
        return _below(posixpath.normpath(root), posixpath.normpath(posixpath.join(root, path)))

    def close(self) -> None:
        self._pool.close()

    def _walk(self, connection: Connection, descend: Callable[[str], bool]) -> Iterator[Entry]:
        pending = [("", self._root(connection, afresh=True))]
        while pending:
            prefix, folder = pending.pop()
            for name, facts in self._scan(connection, prefix, folder):
                file = prefix + spell(name)
                if facts.kind == "folder":
                    if name in ("", ".", "..") or not descend(file):
                        continue
                    if not is_safe(name, self._place.forbidden):
                        raise OSError(f"the folder {file!r} has a name that is not safe to use")
                    pending.append((f"{file}/", posixpath.join(folder, name)))
                    continue
                if facts.kind == "link" and is_safe(name, self._place.forbidden):
                    facts = self._follow(connection, posixpath.join(folder, name), facts)
                if facts.kind == "file" and name not in ("", ".", ".."):
                    yield Entry(file, *facts[1:])

    def _scan(
        self, connection: Connection, prefix: str, folder: str
    ) -> Iterator[tuple[str, Facts]]:
        try:
            yield from connection.scan(folder)
        except PASSING:
            raise
        except OSError as error:
            if prefix and isinstance(error, _GONE):
                raise ConnectionError(f"{prefix} vanished while it was being listed") from None
            raise OSError(f"{prefix or 'it'} cannot be listed: {_reason(error)}") from None

    def _follow(self, connection: Connection, path: str, link: Facts) -> Facts:
        """What a link stands for. One that leads outside is listed, for `fetch` to refuse it."""
        try:
            real = connection.resolve(path)
            target = _look(connection, real)
        except PASSING:
            raise
        except OSError:
            return link
        if self._is_inside(real) or (target and target.kind != "file"):
            return target or link
        return link._replace(kind="file", stamp="outside")

    def _is_as_listed(self, connection: Connection, path: str, entry: Entry) -> bool:
        if not (facts := _look(connection, path)):
            self._root(connection, afresh=True)
            return False
        if "/" in entry.file and not self._is_inside(connection.resolve(posixpath.dirname(path))):
            return False
        if facts.kind == "link":
            facts = self._follow(connection, path, facts)
        return facts.kind == "file" and facts.stamp == entry.stamp

    def _prepared(self, connection: Connection, path: str) -> str:
        """The whole path of something to be written, with its folders made."""
        root = self._root(connection)
        given = Path(path).expanduser().as_posix() if self._place.is_local else path
        steps = [unspell(step) for step in given.split("/")]
        if any(mark in step for step in steps for mark in f"/\0{self._place.forbidden}"):
            raise OSError("its name is not safe to use")
        raw = "/".join(steps)
        is_absolute = self._place.is_local and Path(raw).is_absolute()
        whole = raw if is_absolute else posixpath.normpath(posixpath.join(root, raw))
        _make_folders(connection, parent := posixpath.dirname(whole))
        # Whoever can upload could otherwise plant a link and have files written anywhere.
        if self._is_inside(whole) and not self._is_inside(connection.resolve(parent)):
            raise SourceError(
                f"{posixpath.dirname(path)} is a link to a place outside the source. "
                "To use that place, name it in the settings by its absolute path."
            )
        return whole

    def _root(self, connection: Connection, afresh: bool = False) -> str:
        if afresh or self._real_root is None:
            try:
                real = connection.resolve(self._place.root)
                kind = connection.look(real).kind
            except _GONE:
                raise SourceError("the folder does not exist. Check source.url.") from None
            if kind != "folder":
                raise SourceError(
                    "it is not a folder. Set source.url to the folder, "
                    "and source.include to the file's name."
                )
            self._real_root = real
        return self._real_root

    def _is_inside(self, real_path: str) -> bool:
        return self._real_root is not None and _below(self._real_root, real_path) is not None

    def _steps(self, entry: Entry) -> tuple[str, ...]:
        steps = tuple(unspell(step) for step in entry.file.split("/"))
        if not all(is_safe(step, self._place.forbidden) for step in steps):
            raise BadFile(f"{entry.file!r}: the name is not safe to use. Rename the file.")
        return steps

    def _path(self, connection: Connection, steps: tuple[str, ...]) -> str:
        return posixpath.join(self._root(connection), *steps)

    def _on_file(self, entry: Entry, verb: str, work: Callable[[Connection], T]) -> T | None:
        """The result of work on one file, or None if it vanished or changed."""

        def guarded(connection: Connection) -> T | OSError | None:
            self._root(connection)
            try:
                return work(connection)
            except PASSING:
                raise
            except (Changed, *_GONE):
                self._root(connection, afresh=True)
                return None
            except OSError as error:
                return error

        try:
            result = self._run(guarded)
        except Short as short:
            result = short
        if isinstance(result, OSError):
            message = self._scrub(f"{entry.file}: cannot be {verb}: {_reason(result)}.")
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
            problem = f"{doing}: {_reason(error)}." if doing else f"{_reason(error)}."
            retryable = isinstance(error, ConnectionError)
        # Raised out here so that it has no context: a library's error may hold a secret.
        raise SourceError(f"{self.address()}: {self._scrub(problem)}", retryable=retryable)

    def _scrub(self, text: str) -> str:
        text = scrub(text, self._settings.url, self._settings.options)
        return text.encode(errors="backslashreplace").decode()


def _reason(error: OSError) -> str:
    return (error.strerror or str(error) or type(error).__name__).strip().rstrip(".")


def _look(connection: Connection, path: str) -> Facts | None:
    try:
        return connection.look(path)
    except _GONE:
        return None


def _make_folders(connection: Connection, path: str) -> None:
    if _look(connection, path):
        return
    if (parent := posixpath.dirname(path)) != path:
        _make_folders(connection, parent)
    try:
        connection.make_folder(path)
    except PASSING:
        raise
    except OSError as error:
        if not _look(connection, path):
            raise SourceError(f"the folder {path} cannot be made: {_reason(error)}.") from None


def _numbered(path: str) -> Iterator[str]:
    """a.csv, then a.1.csv, a.2.csv and so on."""
    yield path
    stem, ending = posixpath.splitext(path)
    if ending.lower() in _PACKED:
        stem, inner = posixpath.splitext(stem)
        ending = inner + ending
    yield from (f"{stem}.{number}{ending}" for number in itertools.count(1))


def _below(root: str, path: str) -> str | None:
    if path == root:
        return ""
    if root == ".":
        return None if path.split("/")[0] in ("", "..") else path
    prefix = root.rstrip("/") + "/"
    return path.removeprefix(prefix) if path.startswith(prefix) else None
