"""What a value's text can be, as bits. Plain ints, since they pass through polars and hot loops."""

from typing import NamedTuple

TEXT = 1 << 0
WORD = 1 << 1  # NA and its like
BOOLEAN = 1 << 2
NUMBER = 1 << 3
DATE = 1 << 4
TIME = 1 << 5
TIMESTAMP = 1 << 6
INSTANT = 1 << 7  # a timestamp with an offset
KINDS = TEXT | BOOLEAN | NUMBER | DATE | TIME | TIMESTAMP | INSTANT
DATED = DATE | TIMESTAMP | INSTANT

POINT = 1 << 8  # a number only if the decimal mark is a point
COMMA = 1 << 9
OPEN_POINT = 1 << 10  # 1.200, measured as if the mark were the decimal one
OPEN_COMMA = 1 << 11
FRACTION = 1 << 12
INEXACT = 1 << 13  # a double, or a count of microseconds, would round it
OVERFLOW = 1 << 14  # too large for a bigint, or for the declared decimal

NOT_DMY = 1 << 15
NOT_MDY = 1 << 16
NOT_YMD = 1 << 17
OPEN_ORDER = 1 << 18  # two orders give two dates
RULES_OUT = {"dmy": NOT_DMY, "mdy": NOT_MDY, "ymd": NOT_YMD}
NO_ORDER = NOT_DMY | NOT_MDY | NOT_YMD

MARKED = 1 << 19
SERIAL = 1 << 20  # a workbook's number that may be a date without its format
FORMATTED = 1 << 21  # a number that read.date_format also takes
CODE = 1 << 22  # 600 123 456, 192.168.100.200 and 12E3: numbers only beside other numbers
ERROR = 1 << 23  # text such as #DIV/0!, which a spreadsheet left in an export

# Noncharacters, which Unicode keeps for a program's own use. One in front of a number says that it
# was stored or computed as one, so that no decimal mark applies, whatever steps it goes through.
STORED = "\ufdd0"
SERIAL_1900 = "\ufdd1"
SERIAL_1904 = "\ufdd2"
MARKS = STORED + SERIAL_1900 + SERIAL_1904

ERROR_TEXTS = (
    *("#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#SPILL!", "#CALC!"),
    *("#ERROR!", "#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#VALEUR!", "#NOM?", "#NOMBRE!", "#N/D"),
    *("#¡DIV/0!", "#¡VALOR!", "#¡REF!", "#VALOR!", "#VALORE!", "#RIF!", "#N/B", "#WAARDE!"),
)
NULL_WORDS = ("na", "n/a", "null", "nan", "-")


class Tally(NamedTuple):
    """The values of one form in one column, with the first of them."""

    form: int
    digits: int
    """The most digits before the decimal mark."""
    scale: int
    """The most digits after it, trailing zeros aside."""
    total: int
    row: int
    value: str
    sheet: str | None


class Spelling(NamedTuple):
    """How to read a column's values. None stands for what is not set, or does not matter."""

    declared: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    order: str | None = None
    formats: tuple[str, ...] = ()


def is_number(column_type: str | None) -> bool:
    return column_type is not None and column_type.startswith(("bigint", "double", "decimal"))
