"""Frames into a .csv, .parquet or .xlsx file, a batch at a time."""

import codecs
import io
import math
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from fileloop_assets.errors import TargetError
from fileloop_assets.names import FILE_COLUMN, SHEET_COLUMN, VERSION_COLUMN
from fileloop_assets.records import VersionId
from fileloop_assets.settings.places import Target as Settings
from fileloop_assets.targets.checks import Check, offenders, shown, versions_in

SHEET_ROWS = 1_048_576
SHEET_COLUMNS = 16_384
_CELL_CHARACTERS = 32_767
_SHEET_DIGITS = 15
_FIRST_SHEET_DAY = date(1900, 3, 1)  # Excel counts a 29 February 1900, and nothing before that year
_FORMULA = r"^(?:[\t\r]|\s*[=+\-@])"
# A sign before digits and their separators, or on its own, starts nothing that could run.
_HARMLESS = r"^[+-](?:[0-9.,' \x{a0}\x{202f}]*(?:[0-9][eE][+-]?[0-9]+)?%?)$"


def unwritable(
    frame: pl.DataFrame, settings: Settings, headers: Mapping[str, str]
) -> dict[VersionId, str]:
    """The versions with text that the merged file could not hold."""
    hidden = (FILE_COLUMN, SHEET_COLUMN) if settings.as_written else ()
    texts = {
        name: at
        for at, (name, dtype) in enumerate(frame.schema.items())
        if dtype == pl.String and name not in hidden
    }
    if _ending(settings) == ".xlsx":
        words = f"which is over a cell's {_CELL_CHARACTERS:,} characters. Merge into .csv instead."
        long = [
            (n, pl.nth(at).str.len_chars() > _CELL_CHARACTERS, words) for n, at in texts.items()
        ]
        return offenders(frame, long)
    if _ending(settings) != ".csv" or settings.encoding.startswith("utf"):
        return {}
    words = f"which {settings.encoding} cannot spell. Set target.encoding: utf-8."
    checks: list[Check] = []
    for name, at in texts.items():
        values = frame[name].drop_nulls().unique().to_list()
        if not _can_spell("".join(values), settings.encoding):
            bad = [value for value in values if not _can_spell(value, settings.encoding)]
            checks.append((name, pl.nth(at).is_in(bad), words))
    reasons = offenders(frame, checks)
    for name in frame.columns:
        header = headers.get(name, name) if settings.as_written else name
        if not _can_spell(header, settings.encoding):
            for one in versions_in(
                frame.select(FILE_COLUMN, VERSION_COLUMN).filter(frame[name].is_not_null())
            ):
                reasons.setdefault(one, f"{one.file}: it has the column {shown(header)}, {words}")
    return reasons


def write_file(
    path: Path,
    headers: Sequence[str],
    frames: Iterator[pl.DataFrame],
    rows: int,
    settings: Settings,
) -> None:
    """`frames` holds at least one frame, with plain names for its columns."""
    ending = _ending(settings)
    if ending == ".xlsx" and (rows >= SHEET_ROWS or len(headers) > SHEET_COLUMNS):
        raise TargetError(
            f"{settings.url} would have {rows:,} rows in {len(headers):,} columns, and a sheet "
            f"holds {SHEET_ROWS - 1:,} in {SHEET_COLUMNS:,}. Nothing was changed. "
            "Set target.url to a .csv or .parquet file, or to a database."
        )
    with path.open("wb") as file:
        if ending == ".csv":
            _write_csv(file, headers, frames, settings)
        elif ending == ".parquet":
            _write_parquet(file, headers, frames)
        else:
            _write_xlsx(file, headers, frames)
        file.flush()
        os.fsync(file.fileno())


def _ending(settings: Settings) -> str:
    return "." + settings.url.lower().rpartition(".")[2]


def _can_spell(text: str, encoding: str) -> bool:
    try:
        # Some encodings swap in a look-alike without complaint.
        return text.encode(encoding).decode(encoding) == text
    except UnicodeError:
        return False


def _write_csv(
    file: BinaryIO, headers: Sequence[str], frames: Iterable[pl.DataFrame], settings: Settings
) -> None:
    encoder = codecs.getincrementalencoder(settings.encoding)()

    def write(frame: pl.DataFrame) -> None:
        cells = [_as_csv(pl.nth(at), dtype, settings) for at, dtype in enumerate(frame.dtypes)]
        lines = frame.select(pl.concat_str(cells, separator=settings.separator))
        if frame.width == 1:  # else a blank cell would be a blank line, which readers skip
            lines = lines.select(pl.nth(0).replace("", '""'))
        buffer = io.BytesIO()
        lines.write_csv(buffer, include_header=False, quote_style="never")
        if settings.encoding == "utf-8":
            file.write(buffer.getbuffer())
            return
        text = buffer.getvalue().decode()
        if not _can_spell(text, settings.encoding):
            bad = next(one for one in dict.fromkeys(text) if not _can_spell(one, settings.encoding))
            raise TargetError(
                f'{settings.url} would hold "{bad}", which {settings.encoding} cannot spell. '
                "Nothing was changed. Set target.encoding: utf-8."
            )
        file.write(encoder.encode(text))

    write(pl.DataFrame([pl.Series(str(at), [header]) for at, header in enumerate(headers)]))
    for frame in frames:
        write(frame)
    file.write(encoder.encode("", final=True) if settings.encoding != "utf-8" else b"")


def _as_csv(value: pl.Expr, dtype: pl.DataType, settings: Settings) -> pl.Expr:
    """A cell as it stands in the file. polars' own quoting takes only one-byte separators."""
    if dtype == pl.Time:
        text = value.dt.to_string("%T%.f")
    elif isinstance(dtype, pl.Datetime):
        text = value.dt.to_string("%F %T%.f%:z" if dtype.time_zone else "%F %T%.f")
    else:
        text = value.cast(pl.String)
    if dtype == pl.String and settings.escape_formulas:
        runs = text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)
        text = pl.when(runs).then("'" + text).otherwise(text)
    if dtype == pl.String or settings.separator not in ",;|\t":
        special = text.str.contains_any([settings.separator, '"', "\n", "\r"])
        quoted = '"' + text.str.replace_all('"', '""', literal=True) + '"'
        text = pl.when(special).then(quoted).otherwise(text)
    return text.fill_null("")


def _write_parquet(file: BinaryIO, headers: Sequence[str], frames: Iterator[pl.DataFrame]) -> None:
    from pyarrow import parquet

    tables = (frame.to_arrow().rename_columns(list(headers)) for frame in frames)
    first = next(tables)
    with parquet.ParquetWriter(file, first.schema, compression="zstd") as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _write_xlsx(file: BinaryIO, headers: Sequence[str], frames: Iterable[pl.DataFrame]) -> None:
    import xlsxwriter

    with tempfile.TemporaryDirectory(prefix="fileloop-", ignore_cleanup_errors=True) as folder:
        options = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        workbook = xlsxwriter.Workbook(file, options)
        sheet = workbook.add_worksheet()
        layouts = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss", int: "0"}
        formats = {kind: workbook.add_format({"num_format": one}) for kind, one in layouts.items()}
        sheet.freeze_panes(1, 0)
        rows = (row for frame in frames for row in frame.iter_rows())
        try:
            for at, header in enumerate(headers):
                sheet.set_column(at, at, min(40, max(19, len(header) + 2)))
                _write_cell(sheet, 0, at, header, formats)
            for number, row in enumerate(rows, 1):
                for at, value in enumerate(row):
                    if value is not None:
                        _write_cell(sheet, number, at, value, formats)
        finally:
            try:
                workbook.close()
            except xlsxwriter.exceptions.FileCreateError as error:
                raise error.args[0] from None


class _AllDigits(float):
    """XlsxWriter formats a number to 16 digits, and a double needs 17."""

    def __format__(self, layout: str) -> str:
        return repr(float(self)).removesuffix(".0")


def _write_cell(sheet: Any, row: int, column: int, value: Any, formats: Mapping[type, Any]) -> None:
    """What a sheet would round, shift or run goes in as text."""
    kind = type(value)
    if kind is bool:
        sheet.write_boolean(row, column, value)
    elif kind in (int, float, Decimal) and _is_sheet_number(value):
        sheet.write_number(row, column, _AllDigits(value), formats.get(kind))
    elif kind in (date, datetime, time) and _is_sheet_time(value):
        sheet.write_number(row, column, _serial(value), formats[kind])
    elif kind is str and value.startswith("<r>") and value.endswith("</r>"):
        # XlsxWriter would pass this on as raw XML. In pieces it is escaped like any text.
        sheet.write_rich_string(row, column, value[0], value[1], value[2:])
    else:
        sheet.write_string(row, column, f"{value:f}" if kind is Decimal else str(value))


def _is_sheet_number(value: int | float | Decimal) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, int):
        return len(str(abs(value))) <= _SHEET_DIGITS
    return len("".join(map(str, value.as_tuple().digits)).rstrip("0")) <= _SHEET_DIGITS


def _is_sheet_time(value: date | time) -> bool:
    if isinstance(value, datetime | time) and (value.tzinfo or value.microsecond % 1000):
        return False
    return isinstance(value, time) or value.toordinal() >= _FIRST_SHEET_DAY.toordinal()


def _serial(value: date | time) -> float:
    days = 0 if isinstance(value, time) else value.toordinal() - date(1899, 12, 30).toordinal()
    if not isinstance(value, datetime | time):
        return days
    seconds = value.hour * 3600 + value.minute * 60 + value.second + value.microsecond / 1e6
    return days + seconds / 86_400
