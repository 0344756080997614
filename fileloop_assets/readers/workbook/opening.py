"""Telling a workbook's format from its content."""

import re
from pathlib import Path

from fileloop_assets.errors import BadFile
from fileloop_assets.readers.workbook.archive import Archive, check_unpacked
from fileloop_assets.readers.workbook.base import Notes, locked, not_a_workbook
from fileloop_assets.readers.workbook.book import Workbook, reading
from fileloop_assets.readers.workbook.ods import Ods
from fileloop_assets.readers.workbook.xls import Xls
from fileloop_assets.readers.workbook.xlsx import Xlsx
from fileloop_assets.settings.reading import Limits

_ZIP, _COMPOUND = (b"PK\x03\x04", b"PK\x05\x06"), b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_OTHER_DOCUMENTS = {
    "word/document.xml": "a Word document",
    "WordDocument": "a Word document",
    "PowerPoint Document": "a PowerPoint presentation",
    "ppt/presentation.xml": "a PowerPoint presentation",
    "Index/Document.iwa": "an Apple Numbers or Pages document",
}


class _Xlsb:
    """Only Excel writes an xlsb, so its formulas all have their results."""

    def __init__(self, book: bytes) -> None:
        properties = re.search(rb"(?s)\x99\x01.(.)", book)
        self.from_1904 = bool(properties and properties[1][0] & 1)

    def notes(self, sheet: str) -> Notes:
        return Notes()


def is_workbook(head: bytes) -> bool:
    """Whether a file that starts with these bytes is for `open_workbook` to read or refuse."""
    return head.startswith((*_ZIP, _COMPOUND))


def open_workbook(path: Path, limits: Limits) -> Workbook:
    """The format follows the content: xlsx, xlsm, xls, xlsb or ods."""
    size = path.stat().st_size
    check_unpacked(size, size, limits)
    data = path.read_bytes()
    with reading():
        book = _compound(data, limits) if data.startswith(_COMPOUND) else _zipped(data, limits)
    if not book.sheets:
        raise BadFile("the workbook has no worksheet. Remove it, or list it in source.exclude.")
    return book


def _compound(data: bytes, limits: Limits) -> Workbook:
    def holds(stream: str) -> bool:
        name = f"{stream}\0".encode("utf-16-le")
        return bool(re.search(rb"(?s)%s.{%d}\x%02x\0" % (name, 64 - len(name), len(name)), data))

    try:
        return Workbook(data, Xls(data), limits)
    except Exception:
        if holds("EncryptedPackage"):
            raise locked() from None
        for stream, what in _OTHER_DOCUMENTS.items():
            if "/" not in stream and holds(stream):
                raise not_a_workbook(what) from None
        raise


def _zipped(data: bytes, limits: Limits) -> Workbook:
    archive = Archive(data, limits)
    for part, what in _OTHER_DOCUMENTS.items():
        if part in archive:
            raise not_a_workbook(what)
    if "xl/workbook.bin" in archive:
        archive.verify(*archive.parts)
        return Workbook(data, _Xlsb(archive.read("xl/workbook.bin")), limits)
    usual = "xl/workbook.xml"
    main = usual if usual in archive else dict(archive.links("").values()).get("officeDocument")
    if main:
        xlsx = Xlsx(data, archive, main, limits)
        return Workbook(xlsx.data, xlsx, limits)
    if "mimetype" not in archive or "META-INF/manifest.xml" not in archive:
        raise not_a_workbook("a zip archive")
    if b"spreadsheet" not in archive.read("mimetype"):
        raise not_a_workbook("an OpenDocument text, drawing or presentation")
    if b"encryption-data" in archive.read("META-INF/manifest.xml"):
        raise locked()
    return Workbook(data, Ods(archive.read("content.xml")), limits)
