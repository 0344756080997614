"""Cutting a long XML list into its items without a call to Python for each.

This holds only for XML spelled the way spreadsheet programs spell it. Anything else raises
Unusual, and the caller turns to a real parser.
"""

import re
from collections.abc import Generator
from itertools import chain

import polars as pl

from fileloop_assets.readers.workbook.archive import PIECE, Archive

_PREFIX = re.compile(rb"""xmlns:([\w.-]+)\s*=\s*["'][^"']*/spreadsheetml/(?:2006/)?main["']""")
_OTHER_ENCODING = re.compile(rb"""(?i)<\?xml[^>]*encoding\s*=\s*["'](?!utf-8)""")


class Unusual(Exception):
    """The XML may be sound, but it takes a parser to say what it holds."""


def split_at(
    archive: Archive, part: str, parent: str, child: str, item: str, after: bytearray | None = None
) -> Generator[pl.Series]:
    """Batches of the text that follows each `<item` in the `parent` element, up to the next one.

    Batches end where a `child` of the parent ends. What follows the parent is added to `after`.
    """
    pieces = archive.pieces(part)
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
        yield _items(pending[: max(cut, end)], prefix, item)
        if end >= 0:
            break
        piece = next(pieces, b"")
        if not piece or len(pending) - cut > 8 * PIECE:
            raise Unusual
        pending = pending[cut:] + piece
    # Reading to the end is also what checks the part's checksum.
    for piece in chain([pending[end + len(parent_end) :]], pieces):
        if after is not None:
            after += piece


def _items(xml: bytes, prefix: bytes, item: str) -> pl.Series:
    # One byte is found many times faster than two, and these two are rare in a sheet.
    if (b"!" in xml and b"<!" in xml) or (b"?" in xml and b"<?" in xml):
        raise Unusual
    if prefix:
        xml = xml.replace(b"<" + prefix, b"<").replace(b"</" + prefix, b"</")
    return pl.Series([xml.decode()]).str.split(f"<{item}")[0].slice(1)
