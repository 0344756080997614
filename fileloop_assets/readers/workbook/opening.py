"""Telling a workbook's format from its content, and turning any failure into a BadFile."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile

import fastexcel
import polars as pl

from fileloop_assets.errors import BadFile
from fileloop_assets.readers.grid import Grid
from fileloop_assets.readers.workbook.archive import Archive, check_unpacked
from fileloop_assets.readers.workbook.base import Format, Notes, damaged, locked, not_a_workbook
from fileloop_assets.readers.workbook.layout import lay_out
from fileloop_assets.readers.workbook.ods import Ods
from fileloop_assets.readers.workbook.ole import SIGNATURE, CompoundFile
from fileloop_assets.readers.workbook.xls import Xls
from fileloop_assets.readers.workbook.xlsb import Xlsb
from fileloop_assets.readers.workbook.xlsx import Xlsx
from fileloop_assets.settings.reading import Limits

_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_OTHER_DOCUMENTS = {
    "word/document.xml": "a Word document",
    "WordDocument": "a Word document",
    "PowerPoint Document": "a PowerPoint presentation",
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
    fastexcel.FastExcelError,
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
    return head.startswith((*_ZIP, SIGNATURE))


def open_workbook(path: Path, limits: Limits) -> Workbook:
    """The format follows the content: xlsx, xlsm, xls, xlsb or ods."""
    size = path.stat().st_size
    check_unpacked(size, size, limits)
    data = path.read_bytes()
    with _reading():
        book = _compound(data) if data.startswith(SIGNATURE) else _zipped(data, limits)
    if not book.sheets:
        raise BadFile("the workbook has no worksheet. Remove it, or list it in source.exclude.")
    return Workbook(book, limits)


def _compound(data: bytes) -> Format:
    file = CompoundFile(data)
    if "EncryptedPackage" in file:
        raise locked()
    for stream in ("Workbook", "Book"):
        if stream in file:
            return Xls(file.stream(stream))
    raise not_a_workbook(_name_of(file) or "some other Office file")


def _zipped(data: bytes, limits: Limits) -> Format:
    archive = Archive(data, limits)
    if other := _name_of(archive):
        raise not_a_workbook(other)
    for part in _main_parts(archive):
        if part in archive:
            return Xlsb(archive, part, limits) if part.endswith(".bin") else Xlsx(archive, part)
    if "mimetype" in archive and "META-INF/manifest.xml" in archive:
        if b"spreadsheet" in b"".join(islice(archive.pieces("mimetype"), 1)):
            return Ods(archive, limits)
        raise not_a_workbook("an OpenDocument text, drawing or presentation")
    raise not_a_workbook("a zip archive")


def _main_parts(archive: Archive) -> Iterator[str]:
    """The usual names come first, since they spare reading the archive's relationships."""
    yield from ("xl/workbook.xml", "xl/workbook.bin")
    yield from (link.part for link in archive.links("").values() if link.kind == "officeDocument")


def _name_of(parts: Archive | CompoundFile) -> str | None:
    return next((what for part, what in _OTHER_DOCUMENTS.items() if part in parts), None)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # A panic in Rust is no Exception, and its class cannot be imported.
        if isinstance(error, _SIGNS_OF_DAMAGE) or type(error).__name__ == "PanicException":
            raise damaged(str(error).partition("\n")[0][:120] or "it ends early") from error
        raise
