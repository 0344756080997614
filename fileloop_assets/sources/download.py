"""The checks on one download, the same for every protocol."""

from collections.abc import Callable
from typing import BinaryIO

from fileloop_assets.sources.base import Entry
from fileloop_assets.sources.connection import Changed, Facts

OUTSIDE = "outside"
"""The stamp of a link that leads out of the source."""
_LEADS_OUTSIDE = "it is a link to a place outside the source. Put the file itself there"


class Short(ConnectionError):
    """The source ended a download early, as if all were well."""


class SinkFailed(Exception):
    """Carries an error of the sink, such as a full disk, past the handlers of source errors."""

    def __init__(self, error: OSError) -> None:
        self.error = error


class Download:
    """A `Receiver` that lets through only the listed version of a file inside the source."""

    def __init__(self, entry: Entry, sink: BinaryIO, is_inside: Callable[[str], bool]) -> None:
        self.size = entry.size
        self._stamp = entry.stamp
        self._sink = sink
        self._is_inside = is_inside
        self._written = 0

    def start(self) -> None:
        """Forget the bytes of an earlier try."""
        if self._stamp == OUTSIDE:
            raise OSError(_LEADS_OUTSIDE)
        if self._written:
            try:
                self._sink.seek(0)
                self._sink.truncate()
            except OSError as error:
                raise SinkFailed(error) from None
            self._written = 0

    def admit(self, real_path: str) -> None:
        if not self._is_inside(real_path):
            raise OSError(_LEADS_OUTSIDE)

    def compare(self, facts: Facts) -> None:
        if facts.kind != "file" or facts.stamp != self._stamp:
            raise Changed

    def write(self, data: bytes | memoryview) -> None:
        if self._written + len(data) > self.size:
            raise Changed
        self._written += len(data)
        try:
            self._sink.write(data)
        except OSError as error:
            raise SinkFailed(error) from None

    def finish(self) -> None:
        if self._written < self.size:
            raise Short(f"the source sent {self._written:,} of its {self.size:,} bytes")
