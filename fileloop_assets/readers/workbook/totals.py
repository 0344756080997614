"""Which formulas, written as text, add up cells above their own row."""

import polars as pl

_CALL = r"(?i)\b(?:SUM|SUBTOTAL)\(([^()]*)\)"
_ROW_OF_CELL = r"\b[A-Za-z]{1,3}\$?[0-9]{1,7}\b"


def sum_rows(rows: pl.Series, formulas: pl.Series) -> list[int]:
    """A table's whole column, as in `SUBTOTAL(109,Sales[Net])`, counts as above its totals row."""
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
