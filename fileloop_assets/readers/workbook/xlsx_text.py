"""Text in xlsx: its escapes, its runs of formatting, and the table of shared strings."""

import re
from collections.abc import Iterator
from itertools import islice

import polars as pl

from fileloop_assets.readers.workbook.archive import Archive, Event, events
from fileloop_assets.readers.workbook.base import BATCH
from fileloop_assets.readers.workbook.xlsx_split import Listing, Unusual, split

_STRINGS = Listing("sst", "si", "si")
_PLAIN_ITEM = r'^><t(?: xml:space="preserve")?>([^<]*)</t>(?:<phoneticPr[^>]*>)?</si>'
_ESCAPES = re.compile(r"(?:_x[0-9A-Fa-f]{4}_)+")
_ENTITY = re.compile(r"&(?:#x([0-9A-Fa-f]+)|#([0-9]+)|[a-z]+);")
_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'"}


def shared_strings(archive: Archive, part: str) -> pl.Series:
    try:
        found = [_items(items) for items in split(archive.pieces(part), _STRINGS)]
    except Unusual:
        found = []
        texts = _parsed_items(archive.events(part))
        while batch := list(islice(texts, BATCH)):
            found.append(pl.Series(batch, dtype=pl.String))
    return decoded(pl.concat([pl.Series(dtype=pl.String), *found], rechunk=True))


def _items(items: pl.Series) -> pl.Series:
    texts = items.str.extract(_PLAIN_ITEM)
    if not texts.has_nulls():
        return texts
    rich = texts.is_null().arg_true()
    xml = "".join(["<sst>", *(f"<si{item}" for item in items.gather(rich)), "</sst>"])
    return texts.scatter(rich, pl.Series(list(_parsed_items(events([xml.encode()])))))


def _parsed_items(stream: Iterator[Event]) -> Iterator[str]:
    for name, attributes, _ in stream:
        if name == "si" and attributes is not None:
            yield encoded(rich_text(stream, "si"))


def rich_text(stream: Iterator[Event], until: str) -> str:
    """Join an element's runs of text, leaving out the readings that Japanese Excel adds."""
    runs, phonetic = [], False
    for name, attributes, before in stream:
        if name == until:
            break
        if name == "rPh":
            phonetic = attributes is not None
        elif name == "t" and attributes is None and not phonetic:
            runs.append(before)
    return "".join(runs)


def encoded(text: str) -> str:
    """Parsed text as it would be written again, so that all text is decoded in one place."""
    return text.replace("&", "&amp;").replace("\r", "&#13;")


def decoded(texts: pl.Series) -> pl.Series:
    """Resolve XML's entities and line ends, then Excel's own escapes, such as `_x000D_`."""
    marked = texts.str.contains("&|\r|_x").arg_true()
    if marked.is_empty():
        return texts
    written = texts.gather(marked)
    plain = written.str.replace_many(_ENTITIES)
    rare = written.str.contains("&#|\r|_x[0-9A-Fa-f]{4}_").arg_true()
    if not rare.is_empty():
        plain.scatter(rare, pl.Series([_decoded(text) for text in written.gather(rare)]))
    return texts.scatter(marked, plain)


def _decoded(text: str) -> str:
    text = _ENTITY.sub(_entity, text.replace("\r\n", "\n").replace("\r", "\n"))
    return _ESCAPES.sub(_characters, text)


def _entity(found: re.Match[str]) -> str:
    if found[1] or found[2]:
        return chr(int(found[1], 16) if found[1] else int(found[2]))
    return _ENTITIES.get(found[0], found[0])


def _characters(found: re.Match[str]) -> str:
    units = bytes.fromhex(found[0].replace("_x", "").replace("_", ""))
    try:
        return units.decode("utf-16-be")
    except UnicodeDecodeError:
        return found[0]
