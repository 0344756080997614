"""The folders and links below a source's root: walking them, and staying inside them."""

import os
import posixpath
from collections.abc import Callable, Iterator
from pathlib import Path

from fileloop_assets.errors import SourceError
from fileloop_assets.sources.base import Entry
from fileloop_assets.sources.connection import PASSING, Connection, Facts, Place, reason
from fileloop_assets.sources.download import OUTSIDE
from fileloop_assets.sources.spelling import is_safe, spell, unspell

_GONE = (FileNotFoundError, NotADirectoryError)


class Tree:
    """Knows where the root truly is. Each method works on the connection that it is given."""

    def __init__(self, place: Place) -> None:
        self._place = place
        self._real_root: str | None = None

    def root(self, connection: Connection, afresh: bool = False) -> str:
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

    def is_inside(self, real_path: str) -> bool:
        return self._real_root is not None and below(self._real_root, real_path) is not None

    def path(self, connection: Connection, entry: Entry) -> str:
        return posixpath.join(self.root(connection), *map(unspell, entry.file.split("/")))

    def walk(self, connection: Connection, descend: Callable[[str], bool]) -> Iterator[Entry]:
        pending = [("", self.root(connection, afresh=True))]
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
            # A folder renamed meanwhile is found under its new name by the next try.
            fault = ConnectionError if isinstance(error, _GONE) else OSError
            raise fault(f"{prefix or 'it'} cannot be listed: {reason(error)}") from None

    def _follow(self, connection: Connection, path: str, link: Facts) -> Facts:
        """What a link stands for. One that leads outside is listed, for `fetch` to refuse it."""
        try:
            real = connection.resolve(path)
            target = look(connection, real)
        except PASSING:
            raise
        except OSError:
            return link
        if self.is_inside(real) or (target and target.kind != "file"):
            return target or link
        return link._replace(kind="file", stamp=OUTSIDE)

    def is_as_listed(self, connection: Connection, path: str, entry: Entry) -> bool:
        if not (facts := look(connection, path)):
            self.root(connection, afresh=True)
            return False
        if "/" in entry.file and not self.is_inside(connection.resolve(posixpath.dirname(path))):
            return False
        if facts.kind == "link":
            facts = self._follow(connection, path, facts)
        return facts.kind == "file" and facts.stamp == entry.stamp

    def prepared(self, connection: Connection, path: str) -> str:
        """The whole path of something to be written, with its folders made."""
        root, is_local = self.root(connection), self._place.is_local
        given = local_path(path).as_posix() if is_local else path
        steps = [unspell(step) for step in given.split("/")]
        if any(mark in step for step in steps for mark in f"/\0{self._place.forbidden}"):
            raise OSError("its name is not safe to use")
        whole = "/".join(steps)
        if not (is_local and Path(whole).is_absolute()):
            whole = posixpath.normpath(posixpath.join(root, whole))
        if self._place.has_folders:
            self._make_folders(connection, posixpath.dirname(whole))
        return whole

    def _make_folders(self, connection: Connection, path: str) -> None:
        if not look(connection, path):
            if (parent := posixpath.dirname(path)) != path:
                self._make_folders(connection, parent)
            try:
                return connection.make_folder(path)
            except PASSING:
                raise
            except OSError as error:
                if not look(connection, path):  # else another thread was quicker
                    raise SourceError(f"{path} cannot be made: {reason(error)}.") from None
        real = connection.resolve(path)
        # Whoever can upload could otherwise plant a link and have files written anywhere.
        if self.is_inside(path) and not self.is_inside(real):
            raise SourceError(
                f"{path} is a link to a place outside the source. "
                "To use that place, name it in the settings by its absolute path."
            )
        if connection.look(real).kind != "folder":
            raise SourceError(f"{path} is a file, where a folder is needed. Move it away.")
        return None


def local_path(path: str) -> Path:
    # Path.expanduser raises for a name that merely starts with "~".
    return Path(os.path.expanduser(path))  # noqa: PTH111


def look(connection: Connection, path: str) -> Facts | None:
    try:
        return connection.look(path)
    except _GONE:
        return None


def below(root: str, path: str) -> str | None:
    if path == root:
        return ""
    if root == ".":
        return None if path.split("/")[0] in ("", "..") else path
    prefix = root.rstrip("/") + "/"
    return path.removeprefix(prefix) if path.startswith(prefix) else None
