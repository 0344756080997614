"""Rows to the bytes of a file."""

import io
import zipfile
from collections.abc import Callable
from functools import cache
from typing import BinaryIO

import polars as pl
import xlsxwriter

Writer = Callable[[list[pl.DataFrame], BinaryIO, bool], None]
"""Takes a frame for each sheet, the file, and whether these are its first rows."""

_MARK = 0.123456789


def csv(frames: list[pl.DataFrame], file: BinaryIO, first: bool) -> None:
    frames[0].write_csv(file, include_header=first, datetime_format="%Y-%m-%d %H:%M:%S")


def day_first_csv(frames: list[pl.DataFrame], file: BinaryIO, first: bool) -> None:
    csv([frames[0].with_columns(pl.col(pl.Date).dt.strftime("%d/%m/%Y"))], file, first)


def messy_csv(frames: list[pl.DataFrame], file: BinaryIO, first: bool) -> None:
    """Title lines, semicolons, padded cells, 31/01/2024 and 1.234,5, with Windows line ends."""
    if first:
        file.write(b"Sales export\r\nPrinted by the night job\r\n\r\nStore; Day ;METRIC;Value\r\n")
    number = pl.col("value").cast(pl.String).str.replace(".", ",", literal=True)
    frames[0].select(
        pl.format(" {} ", "store"),
        pl.col("day").dt.strftime("%d/%m/%Y"),
        "metric",
        number.str.replace(r"^(\d)(\d{3}),", "${1}.${2},"),
    ).write_csv(file, include_header=False, separator=";", line_terminator="\r\n")


def xlsx(frames: list[pl.DataFrame], file: BinaryIO, first: bool) -> None:
    """XlsxWriter's own XML. Files differ only in their values, so it writes just a template."""
    values = iter(frame["value"].cast(pl.String).str.strip_suffix(".0") for frame in frames)
    keys = tuple(frames[0].drop("value").iter_rows())
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, pieces in _template(keys, len(frames)).items():
            fills = [*next(values), ""] if len(pieces) > 1 else [""]
            archive.writestr(name, "".join(map("".join, zip(pieces, fills, strict=True))))


@cache
def _template(keys: tuple[tuple[object, ...], ...], sheets: int) -> dict[str, list[str]]:
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "yyyy-mm-dd"}) as book:
        for _ in range(sheets):
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, ["store", "day", "metric", "value"])
            for number, key in enumerate(keys, 1):
                sheet.write_row(number, 0, [*key, _MARK])
    with zipfile.ZipFile(buffer) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    return {name: xml.split(str(_MARK)) for name, xml in parts.items()}
