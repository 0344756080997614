"""Between A1 addresses and positions from 0."""

import re
from functools import cache

from fileloop_assets.readers.workbook.base import Span, damaged

_ADDRESS = re.compile(r"\$?([A-Za-z]{1,3})\$?0*([1-9][0-9]{0,8})")


@cache
def column_letters(column: int) -> str:
    before, last = divmod(column, 26)
    return (column_letters(before - 1) if before else "") + chr(ord("A") + last)


@cache
def column_number(letters: str) -> int:
    return sum((ord(c) - ord("@")) * 26**i for i, c in enumerate(reversed(letters.upper()))) - 1


def address(row: int, column: int) -> str:
    return f"{column_letters(column)}{row + 1}"


def position(cell: str) -> tuple[int, int]:
    if not (found := _ADDRESS.fullmatch(cell)):
        raise damaged(f'"{cell[:20]}" is no cell address')
    return int(found[2]) - 1, column_number(found[1])


def span(cells: str) -> Span:
    first, _, last = cells.partition(":")
    (top, left), (bottom, right) = position(first), position(last or first)
    return min(top, bottom), min(left, right), max(top, bottom), max(left, right)
