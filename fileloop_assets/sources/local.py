"""A folder on this machine, or on a share that it has mounted."""

import errno
import os
import re
import shutil
import stat
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from fileloop_assets.settings.model import Pipeline
from fileloop_assets.sources.connection import Changed, Facts, Kind, Place, Receiver
from fileloop_assets.sources.options import Options

_BLOCK = 1 << 20
_KINDS: dict[int, Kind] = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}
# Without O_NONBLOCK, a pipe put in a file's place would hang the open.
_READ = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
_CLOCK_SLACK = 2


def place(pipeline: Pipeline) -> Place:
    options = Options(pipeline)
    options.allow((), "a local folder")
    path = pipeline.source.url
    if "\0" in path:
        raise options.error("url", "cannot hold a NUL character.")
    if typo := re.match(r"(s?ftps?|s3|ssh):", path, re.IGNORECASE):
        raise options.error("url", f"needs two slashes, as in {typo[1]}://host/folder.")
    if path.lower().startswith("file://"):
        from urllib.request import url2pathname  # slow to import, and seldom needed

        parts = urlsplit(path.replace("#", "%23").replace("?", "%3F"))
        path = url2pathname(parts.path)
        if parts.netloc not in ("", "localhost"):
            if sys.platform != "win32":
                raise options.error("url", "needs three slashes, as in file:///data/inbox.")
            path = parts.netloc + path if parts.netloc.endswith(":") else f"//{parts.netloc}{path}"
    root = options.placed(path, "url")
    return Place(root.as_posix(), str(root), Disk, is_local=True)


class Disk:
    """The `Connection` to local files."""

    def scan(self, folder: str) -> Iterator[tuple[str, Facts]]:
        with os.scandir(folder) as found:
            for one in found:
                try:
                    status = one.stat(follow_symlinks=False)
                    if sys.platform == "win32":
                        # A Windows listing has no inode, and stale sizes for files being written.
                        with suppress(PermissionError):
                            status = os.lstat(one.path)
                except FileNotFoundError:
                    continue
                yield one.name, _facts(status)

    def look(self, path: str) -> Facts:
        return _facts(os.lstat(path))

    def resolve(self, path: str) -> str:
        return os.path.realpath(path, strict=True).replace(os.sep, "/")

    def read(self, path: str, receiver: Receiver) -> None:
        receiver.admit(real := self.resolve(path))
        descriptor = os.open(real, _READ)
        try:
            receiver.compare(_facts(os.fstat(descriptor)))
            while block := os.read(descriptor, min(_BLOCK, receiver.size + 1)):
                receiver.write(block)
            receiver.compare(self.look(real))
        finally:
            os.close(descriptor)

    def write(self, path: str, data: bytes) -> None:
        Path(path).write_bytes(data)

    def make_folder(self, path: str) -> None:
        Path(path).mkdir()

    def rename(self, old: str, new: str) -> None:
        try:
            _rename_to_free_name(Path(old), Path(new))
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            self._move_by_copy(Path(old), Path(new))

    def remove(self, path: str) -> None:
        Path(path).unlink()

    def close(self) -> None:
        pass

    def _move_by_copy(self, old: Path, new: Path) -> None:
        """Across file systems. The original goes only once a whole copy is on the disk."""
        before = self.look(str(old))
        descriptor, name = tempfile.mkstemp(dir=new.parent, prefix=".fileloop-", suffix=".part")
        partial = Path(name)
        try:
            with os.fdopen(descriptor, "wb") as copy:
                if before.kind != "link":
                    with old.open("rb") as original:
                        shutil.copyfileobj(original, copy, _BLOCK)
                    copy.flush()
                    os.fsync(descriptor)
            if before.kind == "link":
                # The link itself moves, since what it points to may lie outside the source.
                partial.unlink()
                partial.symlink_to(old.readlink())
            else:
                with suppress(OSError):  # many shares keep no modes or times
                    shutil.copystat(old, partial)
            _rename_to_free_name(partial, new)
        finally:
            partial.unlink(missing_ok=True)
        _sync_folder(new.parent)
        if self.look(str(old)).stamp != before.stamp:
            new.unlink()
            raise Changed
        try:
            old.unlink()
        except OSError:
            if self.look(str(old)).stamp == before.stamp:
                new.unlink()  # or every run would add one more copy
            raise


def _rename_to_free_name(old: Path, new: Path) -> None:
    if sys.platform == "win32":
        old.rename(new)
        return
    # A POSIX rename overwrites, so the name is claimed first.
    new.touch(exist_ok=False)
    try:
        old.replace(new)
    except OSError:
        new.unlink()
        raise


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows and some shares cannot
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _facts(status: os.stat_result) -> Facts:
    kind = _KINDS.get(stat.S_IFMT(status.st_mode), "other")
    now = time.time() + _CLOCK_SLACK
    if sys.platform == "win32":
        # Windows tells when a file was made, not when it last changed in any way.
        changed_ns = getattr(status, "st_birthtime_ns", status.st_ctime_ns)
        changed = max(changed_ns / 1e9, status.st_mtime)
        if status.st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT:
            kind = "link"
    else:
        changed_ns, changed = status.st_ctime_ns, status.st_ctime
    stamp = f"{status.st_size}:{status.st_mtime_ns}:{changed_ns}:{status.st_ino}"
    # A time in the future comes from a share with a clock of its own.
    return Facts(kind, status.st_size, status.st_mtime, stamp, changed if changed < now else None)
