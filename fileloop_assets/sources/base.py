"""What every source offers. Paths are below the source's root, with `/`."""

from collections.abc import Callable
from typing import BinaryIO, NamedTuple, Protocol


class Entry(NamedTuple):
    """One file as a listing shows it."""

    file: str
    size: int
    modified: float
    """Seconds since 1970 by the source's own clock, which may be far from ours."""
    stamp: str
    """Differs whenever the source shows any sign of a change: size, times, an ETag."""
    quiet_since: float | None = None
    """When the file last changed by *our* clock. Only a local folder can know."""


class Source(Protocol):
    """A folder of files. Safe to use from several threads; connects on first use.

    A source that cannot be reached, or whose root is missing, raises SourceError. A fault of one
    file, such as its permissions, raises BadFile. Passing faults are retried first.
    """

    def address(self, file: str = "") -> str:
        """The full path or URL of a file, or of the root, with no secret in it."""

    def list(self, descend: Callable[[str], bool]) -> list[Entry]:
        """Every regular file in the root and in the sub-folders that `descend` accepts."""

    def fetch(self, entry: Entry, sink: BinaryIO) -> bool:
        """Write the file to `sink`, which a retry rewinds with seek(0) and truncate().

        False means that the file vanished or is no longer as listed: the bytes are not to be used.
        """

    def move(self, entry: Entry, folder: str) -> str | None:
        """Move a file to the same path below `folder` (below the root unless absolute).

        Nothing is overwritten: a taken name gets a number before its ending. Returns the new path,
        starting with `folder`, or None if the file is no longer as listed and was left alone.
        """

    def delete(self, entry: Entry) -> bool:
        """Delete a file. False if it is no longer as listed and was left alone."""

    def write(self, path: str, data: bytes) -> None:
        """Write a small file, such as a note beside a path that `move` returned."""

    def below_root(self, path: str) -> str | None:
        """A path on this source (below the root unless absolute) as a listing would spell it.

        None if it lies outside the root.
        """

    def close(self) -> None: ...
