"""A column as a database declares it, and what its declared type can hold."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from fileloop_assets.records import BLANK, ColumnType, decimal_size

FILE_NAME = "file name"
"""The type of `_file`: text that is indexed, and compared and sorted by code point."""
DOCUMENT = "document"
"""The type of fileloop's own long texts."""

_INTEGER_BITS = {
    "tinyint": 8,
    "smallint": 16,
    "mediumint": 24,
    "int": 32,
    "integer": 32,
    "bigint": 64,
    "hugeint": 128,
}
_PLAIN = {"bool": "boolean", "boolean": "boolean", "date": "date"}
_SIZED_TEXT = ("char", "character", "varchar", "nchar", "nvarchar", "varchar2", "nvarchar2")


class Capacity(NamedTuple):
    """The nearest of fileloop's types, and the ways in which a declared type holds less."""

    type: ColumnType
    lowest: int | None = None
    highest: int | None = None
    characters: int | None = None
    decimals: int | None = None
    """Digits after the point, of a double or of a time's seconds."""
    single: bool = False


@dataclass(frozen=True)
class Column:
    """A column of a table, under the name that the database knows."""

    name: str
    declared: str
    type: ColumnType = "text"
    fixed: bool = False
    required: bool = False
    generated: bool = False

    def is_named_in(self, statements: Iterable[str]) -> bool:
        """Errs towards yes, for databases that do not track what uses a column."""
        name = re.sub(r"[\"`']", r"\g<0>+", re.escape(self.name))
        return any(re.search(rf"(?<!\w){name}(?!\w)", sql, re.IGNORECASE) for sql in statements)


@lru_cache(maxsize=1024)
def capacity_of(declared: str) -> Capacity:
    """Reads a type as standard SQL means it. What is not known is text, left to the database."""
    text = re.split(r" collate | character set ", declared.lower())[0]
    word = re.split(r"[ (]", text)[0]
    found = re.search(r"\((\d+)(?:, *(-?\d+))?", text)
    size = int(found[1]) if found else None
    scale = int(found[2]) if found and found[2] else None
    if text.endswith("]"):
        return Capacity("text")
    if word in _PLAIN:
        return Capacity(_PLAIN[word])
    if bits := _INTEGER_BITS.get(word.removeprefix("u")):
        return _whole(bits, unsigned=word.startswith("u") or "unsigned" in text)
    if word in ("decimal", "numeric", "number"):
        if size is None:
            return Capacity("double")
        if scale is not None and not 0 <= scale <= min(size, 38):
            return Capacity("double", decimals=scale)
        return Capacity(f"decimal({min(size, 38)},{scale or 0})")
    if word in ("double", "real", "float"):
        return Capacity("double", decimals=scale, single=word != "double")
    if word in ("time", "timestamp", "timestamptz", "datetime"):
        zoned = word != "time" and (word == "timestamptz" or "with time zone" in text)
        kind = "timestamptz" if zoned else "time" if word == "time" else "timestamp"
        return Capacity(kind, decimals=size if size is not None and size < 6 else None)
    return Capacity("text", characters=size if word in _SIZED_TEXT else None)


def _whole(bits: int, *, unsigned: bool) -> Capacity:
    lowest, highest = (0, 2**bits - 1) if unsigned else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    return Capacity(
        "bigint", lowest if lowest > -(2**63) else None, highest if highest < 2**63 - 1 else None
    )


def stored_as(kind: ColumnType) -> ColumnType:
    return "text" if kind == BLANK else kind


def decoded(value: Any, kind: ColumnType) -> Any:
    """A driver's value as the Python type of its column. Not every database has every type."""
    if value is None:
        return None
    if kind == "boolean" and value in (0, 1):
        return bool(value)
    if kind == "time" and isinstance(value, timedelta):
        return (datetime.min + value).time() if value.days == 0 else value
    try:
        if isinstance(value, str) and kind in ("timestamp", "timestamptz"):
            value = datetime.fromisoformat(value)
        elif isinstance(value, str) and kind in ("date", "time"):
            return (date if kind == "date" else time).fromisoformat(value)
        elif decimal_size(kind):
            return Decimal(str(value))
    except (ValueError, ArithmeticError):
        return value  # SQLite lets other writers put anything in any column
    if kind == "timestamptz" and isinstance(value, datetime):
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
    return value
