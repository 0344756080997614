"""Which formulas add up cells above their own row."""

import re

_CALL = re.compile(r"(?i)\b(?:SUM|SUBTOTAL)\(([^()]*)\)")
_ROW_OF_CELL = re.compile(r"\[[^\]]*\]|\b[A-Za-z]{1,3}\$?([0-9]{1,7})\b")


def sums_above(formula: str, row: int) -> bool:
    """A table's column, as in `SUBTOTAL(109,Sales[Net])`, counts as above."""
    if not (call := _CALL.search(formula)) or "!" in (terms := call[1]):
        return False
    if rows := [int(digits) for digits in _ROW_OF_CELL.findall(terms) if digits]:
        return max(rows) <= row
    return "[" in terms and "@" not in terms and "#" not in terms
