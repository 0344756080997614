"""A file's tables. Its format follows from its content, never from its name."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from polars.exceptions import PanicException

from fileloop_assets.errors import BadFile
from fileloop_assets.names import SHEET_COLUMN
from fileloop_assets.readers.delimited import SHORT, Delimited
from fileloop_assets.readers.sheets import Sheet, chosen_sheets, reads_several
from fileloop_assets.readers.table import Table
from fileloop_assets.readers.text import MEGABYTE
from fileloop_assets.readers.workbook import is_workbook, open_workbook
from fileloop_assets.settings.model import Pipeline
from fileloop_assets.shaping.reasons import listed, place

_SEPARATOR_NAMES = {",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe", " ": "space"}


@dataclass(frozen=True)
class Opened:
    tables: list[Table]
    decided: dict[str, str]
    notes: tuple[str, ...] = ()


def read_ahead(files: Sequence[tuple[str, Path]], pipeline: Pipeline) -> list[Delimited | None]:
    """For `open_file`: the short text files, parsed together. None for any other file."""
    sources: list[Delimited | None] = []
    for file, path in files:
        source = None
        with suppress(Exception):  # `open_file` meets the same fault, and reports it
            if path.stat().st_size <= SHORT:
                source = _text_source(file, path, pipeline)
        sources.append(source if source and source.is_short else None)
    with suppress(Exception, PanicException):  # then each is parsed alone
        Delimited.parse_together([one for one in sources if one])
    return sources


def open_file(file: str, path: Path, pipeline: Pipeline, ahead: Delimited | None = None) -> Opened:
    """Raises BadFile, with a reason that starts with the file's name."""
    read, limits = pipeline.rules_for(file)[0], pipeline.limits
    with _naming(file):
        if source := ahead or _text_source(file, path, pipeline):
            table = Table(file, source, pipeline)
            mark = source.separator or ""
            return Opened(
                [table], {"separator": _SEPARATOR_NAMES.get(mark, mark), **_header(table)}
            )
        workbook = open_workbook(path, limits)
        names, unread = chosen_sheets(workbook, read)
    tables = []
    for name in names:
        with _naming(file, name):
            tables.append(Table(file, Sheet(workbook.grid(name), read), pipeline))
        if reads_several(read) and not pipeline.target.as_written:
            tables[-1].labels[SHEET_COLUMN] = name
    note = f"{file}: only the first sheet was read, not {listed(unread)}. Set read.sheet to choose."
    return Opened(tables, {"sheet": ", ".join(names), **_header(tables[0])}, (note,) * bool(unread))


def _text_source(file: str, path: Path, pipeline: Pipeline) -> Delimited | None:
    if is_workbook(_first_bytes(path, pipeline.limits.file_mb)):
        return None
    return Delimited(path, pipeline.rules_for(file)[0], pipeline.limits)


def _first_bytes(path: Path, most_mb: float) -> bytes:
    if (size := path.stat().st_size) > most_mb * MEGABYTE:
        raise BadFile(
            f"is {size / MEGABYTE:,.1f} MB, and the limit is {most_mb:,g} MB. "
            "Raise limits.file_mb to load it."
        )
    if not size:
        raise BadFile("is empty: it has no bytes.")
    with path.open("rb", buffering=0) as stream:
        return stream.read(8)


def _header(table: Table) -> dict[str, str]:
    return {"header row": ", ".join(map(str, table.header_rows)) or "none"}


@contextmanager
def _naming(file: str, sheet: str | None = None) -> Iterator[None]:
    try:
        yield
    except BadFile as error:
        raise BadFile(f"{place(file, sheet)}: {error}") from None
