"""The zip archive around xlsx, xlsb and ods, and the limit on its unpacked size."""

import io
import math
import posixpath
from collections.abc import Iterator
from urllib.parse import unquote
from xml.etree import ElementTree
from zipfile import ZipFile

from fileloop_assets.errors import BadFile
from fileloop_assets.readers.workbook.base import damaged, locked
from fileloop_assets.settings.reading import Limits

# Small enough for the allocator to reuse: fresh pages cost more than the inflating does.
_PIECE = 1 << 16
# Real sheets pack about 10 to 1. Parts packed far tighter get a twentieth of the limit, so that
# a file of a few kilobytes cannot claim gigabytes.
_SUSPECT_RATIO, _SUSPECT_WEIGHT = 100, 20


class Archive:
    """Part names match in any letter case, as in Excel."""

    def __init__(self, data: bytes, limits: Limits) -> None:
        self._zip = ZipFile(io.BytesIO(data))
        parts = self._zip.infolist()
        if any(part.flag_bits & 1 for part in parts):
            raise locked()
        self.parts = {_key(part.filename): part for part in parts}
        size = sum(part.file_size for part in parts)
        suspect = sum(p.file_size for p in parts if p.file_size > _SUSPECT_RATIO * p.compress_size)
        check_unpacked(len(data), size, limits, suspect)

    def __contains__(self, part: str) -> bool:
        return _key(part) in self.parts

    def pieces(self, part: str) -> Iterator[bytes]:
        if part not in self:
            raise damaged(f"it lacks {part}")
        with self._zip.open(self.parts[_key(part)]) as stream:
            while piece := stream.read(_PIECE):
                yield piece

    def read(self, part: str) -> bytes:
        return b"".join(self.pieces(part))

    def verify(self, *parts: str) -> None:
        """calamine heeds no declared size, and stops reading before a part's checksum."""
        for part in filter(self.__contains__, parts):
            for _ in self.pieces(part):
                pass

    def links(self, part: str) -> dict[str, tuple[str, str]]:
        """The kind and the target of a part's relationships, by id. The archive itself is ""."""
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        return {
            link.attrib["Id"]: (
                link.attrib["Type"].rpartition("/")[2],
                _key(posixpath.normpath(posixpath.join("/", folder, link.attrib["Target"]))),
            )
            for link in (ElementTree.fromstring(self.read(listing)) if listing in self else ())
        }

    def replacing(self, part: str, content: bytes) -> bytes:
        copy = io.BytesIO()
        with ZipFile(copy, "w") as packed:
            for key, one in self.parts.items():
                packed.writestr(one.filename, content if key == _key(part) else self.read(key))
        return copy.getvalue()


def check_unpacked(packed: int, size: int, limits: Limits, suspect: int = 0) -> None:
    needed = max(size, suspect * _SUSPECT_WEIGHT) / 1e6
    if needed > limits.unpacked_mb:
        raise BadFile(
            f"its {packed / 1e6:,.1f} MB would unpack to {size / 1e6:,.1f} MB. "
            f"If that is as it should be, raise limits.unpacked_mb to {math.ceil(needed)}."
        )


def _key(part: str) -> str:
    return unquote(part).replace("\\", "/").lstrip("/").lower()
