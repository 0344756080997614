"""The kept files: every version's bytes under their SHA-256, in a folder or an object store."""

import hashlib
import os
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, cast

from fileloop_assets.errors import FileloopError, StateError
from fileloop_assets.settings.project import Project
from fileloop_assets.settings.secrets import public_url, scrub
from fileloop_assets.state.store import open_store

FORMAT = 1
_ABANDONED_SECONDS = 86_400


class Kept:
    """Bytes land in a local folder. That is the store itself, or else a run's copy of it."""

    def __init__(self, project: Project, pipeline: str, scratch: Path, *, dry: bool) -> None:
        state = project.settings.state
        self._options = state.options
        self._base = project.folder
        self._pipeline = pipeline
        self._dry = dry
        self._is_remote = "://" in (state.kept or "")
        self._url = state.kept or str(project.state_dir / "kept")
        if not self._is_remote:
            self._url = str(project.folder / Path(self._url).expanduser())
        self._is_copy = dry or self._is_remote
        self._folder = scratch / "kept" if self._is_copy else Path(self._url) / pipeline
        self._sound: set[str] = set()

    def check_format(self) -> None:
        """Refuse a store of a newer format, and stamp a new one."""
        with self._errors():
            found = self._read_stamp()
            if found and not found.isdecimal():
                raise StateError(
                    f"The kept files at {public_url(self._url)} have a FORMAT file that this "
                    "fileloop cannot read. They were left untouched. Upgrade fileloop or, if that "
                    "file is damaged, delete it."
                )
            if found and int(found) > FORMAT:
                raise StateError(
                    f"The kept files at {public_url(self._url)} have format {found}, and this "
                    f"fileloop reads up to {FORMAT}. They were left untouched. Upgrade fileloop."
                )
            if not found and not self._dry:
                self._write_stamp()

    def put(self, fill: Callable[[BinaryIO], bool]) -> str | None:
        """Keep what `fill` writes and return its hash, or None if `fill` gives it up."""
        temporary = self._incoming / uuid.uuid4().hex
        try:
            with _Sink(temporary, self._errors) as sink:
                if not fill(cast(BinaryIO, sink)):
                    return None
            digest = sink.hash.hexdigest()
            with self._errors():
                temporary.replace(self._folder / digest)
                if self._is_remote and not self._dry:
                    self._store.put_file(str(self._folder / digest), self._stored(digest))
            self._sound.add(digest)
            return digest
        finally:
            temporary.unlink(missing_ok=True)

    def path(self, digest: str) -> Path | None:
        """A local path with exactly those bytes, or None if they are gone or damaged."""
        path = self._folder / digest
        # Another run may have pruned the same bytes under an older version.
        if digest not in self._sound or not path.exists():
            with self._errors():
                try:
                    if self._is_copy:
                        self._folder.mkdir(parents=True, exist_ok=True)
                        self._store.get_file(self._stored(digest), str(path))
                    with path.open("rb") as data:
                        if hashlib.file_digest(data, "sha256").hexdigest() != digest:
                            return None
                except FileNotFoundError:
                    return None
            self._sound.add(digest)
        return path

    def secure(self, digest: str) -> bool:
        """Whether those bytes are kept, and flushed so that they outlast a power cut."""
        if (path := self.path(digest)) is None:
            return False
        with self._errors():
            if not self._is_remote:
                _flush(path)
            elif not self._dry and not self._store.exists(self._stored(digest)):
                self._store.put_file(str(path), self._stored(digest))
        return True

    def remove(self, digests: Iterable[str]) -> None:
        with self._errors():
            for digest in digests:
                self._sound.discard(digest)
                (self._folder / digest).unlink(missing_ok=True)
                if self._is_remote and not self._dry:
                    with suppress(FileNotFoundError):
                        self._store.rm_file(self._stored(digest))

    @cached_property
    def _incoming(self) -> Path:
        """Where downloads are written until they are whole. Those of killed runs are cleared."""
        folder = self._folder / "incoming"
        with self._errors():
            folder.mkdir(parents=True, exist_ok=True)
        for path in folder.iterdir():
            with suppress(OSError):
                if path.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    path.unlink()
        return folder

    @cached_property
    def _store(self) -> Any:
        return open_store(self._url, self._options if self._is_remote else {}, self._base)

    def _stored(self, digest: str) -> str:
        return f"{self._url.rstrip('/')}/{self._pipeline}/{digest}"

    def _read_stamp(self) -> str:
        with suppress(FileNotFoundError):
            if self._is_remote:
                stamp: bytes = self._store.cat_file(f"{self._url.rstrip('/')}/FORMAT")
            else:
                stamp = Path(self._url, "FORMAT").read_bytes()
            return stamp.decode("ascii", "replace").strip()
        return ""

    def _write_stamp(self) -> None:
        if self._is_remote:
            self._store.write_text(f"{self._url.rstrip('/')}/FORMAT", f"{FORMAT}\n")
        else:
            Path(self._url).mkdir(parents=True, exist_ok=True)
            Path(self._url, "FORMAT").write_text(f"{FORMAT}\n", "ascii")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except FileloopError:
            raise
        except Exception as error:  # each object store has its own exceptions
            cause = scrub(str(error), self._url, self._options).rstrip(".")
            raise StateError(
                f"The kept files at {public_url(self._url)} cannot be used: {cause}.",
                retryable=True,
            ) from None


def _flush(path: Path) -> None:
    """Put a file on the disk, and the entry in its folder that gives it its name."""
    with path.open("r+b") as data:
        os.fsync(data.fileno())
    if sys.platform != "win32":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            with suppress(OSError):  # some network file systems cannot flush a folder
                os.fsync(folder)
        finally:
            os.close(folder)


class _Sink:
    """A file that hashes what it is given. Its faults are the state's, never the source's."""

    def __init__(self, path: Path, errors: Callable[[], Any]) -> None:
        self.hash = hashlib.sha256()
        self._errors = errors
        with errors():
            self._file = path.open("wb")

    def write(self, data: bytes) -> int:
        self.hash.update(data)
        with self._errors():
            return self._file.write(data)

    def seek(self, offset: int) -> int:
        self.hash = hashlib.sha256()
        with self._errors():
            return self._file.seek(offset)

    def truncate(self, size: int | None = None) -> int:
        with self._errors():
            return self._file.truncate(size)

    def __enter__(self) -> "_Sink":
        return self

    def __exit__(self, *_: object) -> None:
        with self._errors():
            self._file.close()
