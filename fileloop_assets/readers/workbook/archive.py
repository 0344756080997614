"""The zip archive around xlsx, xlsb and ods, and the XML inside it, read in bounded pieces."""

import io
import math
import posixpath
from collections.abc import Generator, Iterable, Iterator
from typing import NamedTuple
from urllib.parse import unquote
from xml.parsers import expat
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from fileloop_assets.errors import BadFile
from fileloop_assets.readers.workbook.base import damaged, locked
from fileloop_assets.settings.reading import Limits

# Small enough for the allocator to reuse: fresh pages cost more than the inflating does.
PIECE = 1 << 16
# Real sheets pack about 10 to 1. Parts packed far tighter get a twentieth of the limit, so that
# a file of a few kilobytes cannot claim gigabytes.
_SUSPECT_RATIO, _SUSPECT_WEIGHT = 100, 20
LONGEST_ELEMENT = 16 << 20


class Link(NamedTuple):
    """A relationship of one part to another."""

    kind: str
    part: str


class Event(NamedTuple):
    """An element's start (with attributes) or end (with None), and the text just before it."""

    name: str
    attributes: dict[str, str] | None
    before: str


class Archive:
    """Part names match in any letter case, as in Excel."""

    def __init__(self, data: bytes, limits: Limits) -> None:
        self.data = data
        self._zip = ZipFile(io.BytesIO(data))
        parts = self._zip.infolist()
        if any(part.flag_bits & 1 for part in parts):
            raise locked()
        # No spreadsheet program packs in another way, and zipfile puts no bound on the others.
        self._parts = {
            _key(part.filename): part
            for part in parts
            if part.compress_type in (ZIP_STORED, ZIP_DEFLATED) and part.header_offset >= 0
        }
        # zipfile never inflates past a part's declared size, so a false size gains nothing.
        size = sum(part.file_size for part in parts)
        suspect = sum(p.file_size for p in parts if p.file_size > _SUSPECT_RATIO * p.compress_size)
        check_unpacked(len(data), size, limits, suspect)

    def __contains__(self, part: str) -> bool:
        return _key(part) in self._parts

    def pieces(self, part: str) -> Generator[bytes]:
        if part not in self:
            raise damaged(f"it lacks {part}")
        with self._zip.open(self._parts[_key(part)]) as stream:
            while piece := stream.read(PIECE):
                yield piece

    def events(self, part: str) -> Iterator[Event]:
        return events(self.pieces(part))

    def links(self, part: str) -> dict[str, Link]:
        """A part's relationships by id. Those of the archive itself belong to the part ""."""
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        if listing not in self:
            return {}
        return {
            link["Id"]: Link(
                link["Type"].rpartition("/")[2],
                posixpath.normpath(posixpath.join("/", folder, link["Target"].replace("\\", "/"))),
            )
            for name, link, _ in self.events(listing)
            if name == "Relationship" and link
        }


def check_unpacked(packed: int, size: int, limits: Limits, suspect: int = 0) -> None:
    needed = max(size, suspect * _SUSPECT_WEIGHT) / 1e6
    if needed > limits.unpacked_mb:
        raise BadFile(
            f"its {packed / 1e6:,.1f} MB would unpack to {size / 1e6:,.1f} MB. "
            f"If that is as it should be, raise limits.unpacked_mb to {math.ceil(needed)}."
        )


def _key(part: str) -> str:
    return unquote(part).replace("\\", "/").lstrip("/").lower()


def events(pieces: Iterable[bytes]) -> Iterator[Event]:
    """Parse XML as a stream. Elements lose their prefixes; attributes keep theirs."""
    found: list[Event] = []
    text: list[str] = []

    def tag(name: str, attributes: dict[str, str] | None = None) -> None:
        found.append(Event(name.rpartition(":")[2], attributes, "".join(text)))
        text.clear()

    def refuse_entities(*_: object) -> None:
        raise damaged("its XML declares entities")

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = parser.EndElementHandler = tag
    parser.CharacterDataHandler = text.append
    parser.EntityDeclHandler = refuse_entities
    since_tag = 0
    for piece in pieces:
        parser.Parse(piece)
        since_tag = 0 if found else since_tag + len(piece)
        if since_tag > LONGEST_ELEMENT:
            raise damaged(f"its XML runs for {LONGEST_ELEMENT >> 20} MB without a tag")
        yield from found
        found.clear()
    parser.Parse(b"", True)
    yield from found
