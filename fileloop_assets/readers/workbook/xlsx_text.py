"""Text in xlsx: its escapes, its runs of formatting, and the table of shared strings."""

import re
from collections.abc import Iterator
from itertools import islice

import polars as pl

from fileloop_assets.readers.workbook.archive import Archive, Event, events
from fileloop_assets.readers.workbook.base import BATCH
from fileloop_assets.readers.workbook.xlsx_split import Unusual, split_at

_PLAIN_ITEM = r'^><t(?: xml:space="preserve")?>([^<]*)</t>(?:<phoneticPr[^>]*>)?</si>'
_ESCAPES = re.compile(r"(?:_x[0-9A-Fa-f]{4}_)+")
_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'"}


def shared_strings(archive: Archive, part: str) -> pl.Series:
    try:
        found = [_items(items) for items in split_at(archive, part, "sst", "si", "si")]
    except Unusual:
        found = []
        texts = _parsed_items(archive.events(part))
        while batch := list(islice(texts, BATCH)):
            found.append(pl.Series(batch, dtype=pl.String))
    strings = pl.concat([pl.Series(dtype=pl.String), *found], rechunk=True)
    return unescape(strings)


def _items(items: pl.Series) -> pl.Series:
    texts = resolve_entities(items.str.extract(_PLAIN_ITEM))
    if not texts.has_nulls():
        return texts
    rich = texts.is_null().arg_true()
    xml = "".join(["<sst>", *(f"<si{item}" for item in items.gather(rich)), "</sst>"])
    return texts.scatter(rich, pl.Series(list(_parsed_items(events([xml.encode()])))))


def _parsed_items(stream: Iterator[Event]) -> Iterator[str]:
    for name, attributes, _ in stream:
        if name == "si" and attributes is not None:
            yield rich_text(stream, "si")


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


def resolve_entities(texts: pl.Series) -> pl.Series:
    """What an XML parser would make of each text."""
    marked = texts.str.contains("[&\r]").arg_true()
    if marked.is_empty():
        return texts
    raw = texts.gather(marked)
    resolved = raw.str.replace_many(_ENTITIES)
    rare = raw.str.contains("&#|\r").arg_true()
    if not rare.is_empty():
        xml = "".join(["<sst>", *(f"<si><t>{t}</t></si>" for t in raw.gather(rare)), "</sst>"])
        resolved.scatter(rare, pl.Series(list(_parsed_items(events([xml.encode()])))))
    return texts.scatter(marked, resolved)


def unescape(texts: pl.Series) -> pl.Series:
    """Excel writes a character that XML cannot hold, such as a carriage return, as `_x000D_`."""
    marked = texts.str.contains(_ESCAPES.pattern).arg_true()
    if marked.is_empty():
        return texts
    plain = [_ESCAPES.sub(_characters, text) for text in texts.gather(marked)]
    return texts.scatter(marked, pl.Series(plain))


def _characters(found: re.Match[str]) -> str:
    units = bytes.fromhex(found[0].replace("_x", "").replace("_", ""))
    try:
        return units.decode("utf-16-be")
    except UnicodeDecodeError:
        return found[0]
