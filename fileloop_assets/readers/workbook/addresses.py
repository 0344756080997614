"""Between column letters and positions from 0."""

from functools import cache


@cache
def column_letters(column: int) -> str:
    before, last = divmod(column, 26)
    return (column_letters(before - 1) if before else "") + chr(ord("A") + last)


@cache
def column_number(letters: bytes) -> int:
    return sum((c - ord("@")) * 26**i for i, c in enumerate(reversed(letters.upper()))) - 1
