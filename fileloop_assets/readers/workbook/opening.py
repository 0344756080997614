"""Telling a workbook's format from its content, and turning any failure into a BadFile."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile

import polars as pl

from fileloop_assets.readers.grid import Grid
from fileloop_assets.readers.workbook.archive import Archive
from fileloop_assets.readers.workbook.base import Format, Notes, damaged, not_a_workbook
from fileloop_assets.readers.workbook.layout import lay_out
from fileloop_assets.readers.workbook.xlsx import Xlsx
from fileloop_assets.settings.reading import Limits

_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_OTHER_DOCUMENTS = {
    "word/document.xml": "a Word document",
    "ppt/presentation.xml": "a PowerPoint presentation",
    "Index/Document.iwa": "an Apple Numbers or Pages document",
}
_SIGNS_OF_DAMAGE = (
    ArithmeticError,
    BadZipFile,
    EOFError,
    ExpatError,
    LookupError,
    NotImplementedError,
    ValueError,
    pl.exceptions.PolarsError,
    struct.error,
    zlib.error,
)


class Workbook:
    """Worksheets by name. It holds no file open, so it needs no closing."""

    def __init__(self, book: Format, limits: Limits) -> None:
        self._book, self._limits = book, limits
        self.sheets = book.sheets

    def grid(self, name: str) -> Grid:
        notes = Notes()
        with _reading(), closing(self._book.cells(name, notes)) as cells:
            return lay_out(name, cells, notes, self._book.from_1904, self._limits)

    def has_data(self, name: str) -> bool:
        """Whether any cell holds something. Reads no further than it must."""
        with _reading():
            return self._book.has_data(name)


def is_workbook(head: bytes) -> bool:
    """Whether a file that starts with these bytes is for `open_workbook` to read or refuse."""
    return head.startswith((*_ZIP, _OLE))


def open_workbook(path: Path, limits: Limits) -> Workbook:
    with _reading():
        return Workbook(_zipped(Archive(path, limits), limits), limits)


def _zipped(archive: Archive, limits: Limits) -> Format:
    for part, what in _OTHER_DOCUMENTS.items():
        if part in archive:
            raise not_a_workbook(what)
    named = [link.part for link in archive.links("").values() if link.kind == "officeDocument"]
    for part in (*named, "xl/workbook.xml"):
        if part in archive:
            return Xlsx(archive, part)
    raise not_a_workbook("a zip archive")


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except _SIGNS_OF_DAMAGE as error:
        raise damaged(str(error).partition("\n")[0][:120]) from error
