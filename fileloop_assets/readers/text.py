"""A file's bytes as text, by one strict decode, and the refusals of bytes that are no such text."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from fileloop_assets.errors import BadFile
from fileloop_assets.settings.reading import Limits

PIECE = 1 << 22
MEGABYTE = 1_000_000

_FOR_UTF16 = "set read.encoding to utf-16; for some files only, set it in overrides."
_OTHER_FORMATS = {
    "an HTML page": r"<(?:!doctype html|html|head|body|table|meta|style|div)\b|mime-version:",
    "an XML document": r"<\?xml\b",
    "a PDF document": r"%pdf-",
    "JSON": r'(?:\[\s*)?\{\s*"[^"\n]*"\s*:',
    "wrapped in a Markdown code fence": r"```",
}
_FORMAT = re.compile("|".join(f"({one})" for one in _OTHER_FORMATS.values()), re.IGNORECASE)
_PLAINLY_UTF8 = re.compile(r"[^\0-\u07ff]|[A-Za-z][^\0-\x7f]|[^\0-\x7f][a-z]|[^\0-\x7f]{5}")


def pieces(path: Path, encoding: str, limits: Limits) -> Iterator[str]:
    """The text in pieces of at most PIECE characters."""
    if not encoding.startswith("utf"):
        _check_not_utf8(path, encoding)
    with _opened(path) as stream:
        reader = io.TextIOWrapper(stream, encoding, newline="\n")
        is_first = starts_line = True
        try:
            while piece := reader.read(PIECE):
                if isinstance(stream, gzip.GzipFile):
                    _check_unpacked(stream.tell(), limits)
                _check_is_text(piece, is_first)
                if len(piece) < PIECE and piece.rstrip("\r\n").endswith("\x1a"):
                    piece = piece.rstrip("\r\n\x1a") + "\n"  # DOS's end-of-file mark
                # Files joined end to end have a byte-order mark where each began.
                piece = piece.replace("\n\ufeff", "\n")
                yield piece.removeprefix("\ufeff") if starts_line else piece
                is_first, starts_line = False, piece.endswith("\n")
        except UnicodeError as error:
            raise BadFile(_misfit(error, encoding)) from None


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    with path.open("rb") as stream:
        if not stream.peek(2).startswith(b"\x1f\x8b"):
            yield stream
            return
        try:
            with gzip.GzipFile(fileobj=stream) as unpacked:
                yield cast(IO[bytes], unpacked)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise BadFile("is a gzip file that is cut off or damaged. Send it again.") from None


def _check_unpacked(size: int, limits: Limits) -> None:
    if size > limits.unpacked_mb * MEGABYTE:
        raise BadFile(
            f"unpacks to more than {limits.unpacked_mb:,g} MB. Raise limits.unpacked_mb to load it."
        )


def _check_is_text(piece: str, is_first: bool) -> None:
    if is_first and (found := _FORMAT.match(piece[:500].lstrip("\ufeff \t\r\n"))):
        what = list(_OTHER_FORMATS)[(found.lastindex or 1) - 1]
        raise BadFile(f"is {what}, whatever its name says. Save the table as .xlsx or .csv.")
    if "\0" in piece:
        raise BadFile(
            "holds zero bytes, so it is damaged or is not text. "
            f"If it was saved as UTF-16, {_FOR_UTF16}"
        )


def _misfit(error: UnicodeError, encoding: str) -> str:
    where = ""
    if isinstance(error, UnicodeDecodeError):
        if not error.start and error.object.startswith((codecs.BOM_LE, codecs.BOM_BE)):
            return f"starts with UTF-16's mark, so it is not {encoding}: {_FOR_UTF16}"
        before = ascii(error.object[max(0, error.start - 20) : error.start].splitlines()[-1:])[3:-2]
        where = f"has the byte 0x{error.object[error.start]:02X}"
        where += f' after "{before}", which ' if before else ", which "
    return (
        f"{where}is not {encoding} text. Set read.encoding to the file's encoding, such as gbk, "
        "cp1252 or utf-16; for some files only, set it in overrides."
    )


def _check_not_utf8(path: Path, encoding: str) -> None:
    """A legacy encoding takes UTF-8 bytes without complaint, and garbles them."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    plainly = False
    with _opened(path) as stream:
        try:
            while not plainly and (data := stream.read(PIECE)):
                plainly = bool(_PLAINLY_UTF8.search(decoder.decode(data)))
        except UnicodeDecodeError:
            return
    if plainly:
        raise BadFile(
            f"is UTF-8 text, which read.encoding {encoding} would garble. "
            "Set the encoding in overrides, for just the files that need it."
        )
