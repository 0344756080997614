"""Which formulas add up cells above their own row."""

import re

import polars as pl

_CALL = r"(?i)\b(?:SUM|SUBTOTAL)\(([^()]*)\)"
_ROW_OF_CELL = r"\b[A-Za-z]{1,3}\$?[0-9]{1,7}\b"
# A compiled formula names a range, by its first and last rows and columns, and then the function.
_COMPILED = (
    rb"(?s)[\x25\x45\x65\x2d\x4d\x6d].{%d}(.{%d}).{3}(.)"
    rb"(?:\x19\x10|[\x22\x42\x62].(?:\x04\x00|\x58\x01))"
)
XLS_SUM, XLSB_SUM = re.compile(_COMPILED % (2, 2)), re.compile(_COMPILED % (4, 4))


def sum_rows(rows: pl.Series, formulas: pl.Series) -> list[int]:
    """Of formulas as text. A table's column, `SUBTOTAL(109,Sales[Net])`, counts as above."""
    calls = pl.DataFrame({"row": rows, "terms": formulas.str.extract(_CALL)}).drop_nulls()
    if calls.is_empty():
        return []
    terms = pl.col("terms")
    digits = pl.element().str.extract("([0-9]+)").cast(pl.Int64)
    lowest = terms.str.replace_all(r"\[[^\]]*\]", "").str.extract_all(_ROW_OF_CELL)
    above = lowest.list.eval(digits).list.max() <= pl.col("row")
    whole_column = terms.str.contains(r"^[^@#]*\[[^@#]*$")
    elsewhere = terms.str.contains("!", literal=True)
    found = calls.filter(above.fill_null(whole_column) & ~elsewhere)
    return found.get_column("row").to_list()


def sums_above(pattern: re.Pattern[bytes], compiled: bytes, row: int) -> bool:
    """Of one compiled formula. In a shared one, a relative row is a step from the cell's own."""
    if not (found := pattern.search(compiled)):
        return False
    last = int.from_bytes(found[1], "little")
    if found[0][0] & 0x08 and found[2][0] & 0x80:
        return bool(last & (0x8000 if pattern is XLS_SUM else 0x80000))
    return last < row
