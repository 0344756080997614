"""The few primitives that each protocol supplies. `folder.py` builds a source out of them.

Paths here are whole paths with `/`, and carry undecodable bytes as surrogates. A primitive raises
ConnectionError or TimeoutError when another try may help, any other OSError when the path is at
fault, and SourceError when nothing can work, as after a refused login.
"""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple, Protocol

Kind = Literal["file", "folder", "link", "other"]
PASSING = (ConnectionError, TimeoutError)


class Facts(NamedTuple):
    """What a source shows of one name."""

    kind: Kind
    size: int = 0
    modified: float = 0
    stamp: str = ""
    quiet_since: float | None = None


class Changed(Exception):
    """The file is no longer as it was listed."""


class Receiver(Protocol):
    """Where a download goes. Each method raises to stop it."""

    size: int
    """How many bytes the listing promised."""

    def admit(self, real_path: str) -> None:
        """To be told where the path truly leads, before any byte is written."""

    def compare(self, facts: Facts) -> None:
        """To be shown the file after its last byte, and before its first where that is cheap."""

    def write(self, data: bytes | memoryview) -> None: ...


class Connection(Protocol):
    """One line to a source, used by one thread at a time."""

    def scan(self, folder: str) -> Iterable[tuple[str, Facts]]:
        """Every name in a folder, links not followed."""

    def look(self, path: str) -> Facts:
        """One name as `scan` would show it."""

    def resolve(self, path: str) -> str:
        """The absolute path with every link followed."""

    def read(self, path: str, receiver: Receiver) -> None:
        """Download a file in order. The connection stays usable if the receiver raises."""

    def write(self, path: str, data: bytes) -> None: ...

    def make_folder(self, path: str) -> None:
        """Create a folder whose parent exists."""

    def rename(self, old: str, new: str) -> None:
        """Move a file to a name that was free a moment ago, without overwriting if possible."""

    def remove(self, path: str) -> None: ...

    def close(self) -> None: ...


class Place(NamedTuple):
    """Where a source is, and how to get there."""

    root: str
    address: str
    """The root as users are shown it, with no secret."""
    connect: Callable[[], Connection]
    is_local: bool = False
    has_folders: bool = True
    """False for a bucket, where a key needs no folder to be made for it."""
    forbidden: str = ""
    """Characters that the protocol cannot carry in a name."""


def reason(error: OSError) -> str:
    """A primitive's error as part of a sentence."""
    return (error.strerror or str(error) or type(error).__name__).strip().rstrip(".")
