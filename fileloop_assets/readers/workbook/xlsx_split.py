"""Cutting a long XML list into its items without a call to Python for each.

This holds only for XML spelled the way spreadsheet programs spell it. Anything else raises
Unusual, and the caller turns to a real parser.
"""

import re
from collections.abc import Generator, Iterator
from itertools import chain, islice
from typing import NamedTuple

import polars as pl

AT_ONCE = 32
_LONGEST_CHILD = 2 << 20
_PREFIX = re.compile(rb"""xmlns:([\w.-]+)\s*=\s*["'][^"']*/spreadsheetml/(?:2006/)?main["']""")
_OTHER_ENCODING = re.compile(rb"""(?i)<\?xml[^>]*encoding\s*=\s*["'](?!utf-8)""")


class Unusual(Exception):
    """The XML may be sound, but it takes a parser to say what it holds."""


class Listing(NamedTuple):
    """A long element, the children at whose ends it may be cut, and the items that are wanted."""

    parent: str
    child: str
    item: str


def split(
    pieces: Iterator[bytes], listing: Listing, after: bytearray | None = None, size: int = AT_ONCE
) -> Generator[pl.Series]:
    """The text that follows each `<item` up to the next, in batches of about `size` pieces.

    What follows the parent element is added to `after`.
    """
    stretches = _stretches(pieces, listing.parent, listing.child, after)
    while batch := [_text(xml) for xml in islice(stretches, size)]:
        lists = pl.concat(batch).str.split(f"<{listing.item}")
        yield pl.concat([items.slice(1) for items in lists], rechunk=True)


def _stretches(
    pieces: Iterator[bytes], parent: str, child: str, after: bytearray | None
) -> Iterator[bytes]:
    pending = next(pieces, b"")
    start = re.search(rb"<([\w.-]+:)?%s(?:\s[^>]*?)?(/?)>" % parent.encode(), pending)
    if not start:
        raise Unusual
    head, prefix = pending[: start.end()], start[1] or b""
    aliases = {name + b":" for name in _PREFIX.findall(head)}
    if aliases - {prefix} or _OTHER_ENCODING.search(head, 0, 200) or b"<!" in head:
        raise Unusual
    parent_end, child_end = (b"</%s%s>" % (prefix, name.encode()) for name in (parent, child))
    pending = (parent_end if start[2] else b"") + pending[start.end() :]
    while True:
        cut = pending.rfind(child_end)
        cut = 0 if cut < 0 else cut + len(child_end)
        end = pending.find(parent_end, cut)
        xml = pending[: max(cut, end)]
        yield xml.replace(b"<" + prefix, b"<").replace(b"</" + prefix, b"</") if prefix else xml
        if end >= 0:
            break
        piece = next(pieces, b"")
        if not piece or len(pending) - cut > _LONGEST_CHILD:
            raise Unusual
        pending = pending[cut:] + piece
    # Reading to the end is also what checks the part's checksum.
    for piece in chain([pending[end + len(parent_end) :]], pieces):
        if after is not None:
            after += piece


def _text(xml: bytes) -> pl.Series:
    # One byte is found many times faster than two, and these two are rare in a sheet.
    if (b"!" in xml and b"<!" in xml) or (b"?" in xml and b"<?" in xml):
        raise Unusual
    return pl.Series("", [xml.decode()], pl.String)
