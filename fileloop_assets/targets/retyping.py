"""Whether a column's values survive a change of type."""

from fileloop_assets.errors import TargetError
from fileloop_assets.records import BLANK, decimal_size
from fileloop_assets.targets.columns import Column, stored_as
from fileloop_assets.targets.database import Database, Refusal

_ALWAYS_EXACT = 2**53
_PAGE = 100_000


def is_blanked(old: Column, new: Column) -> bool:
    """Whether the column's words for "no value" become nulls."""
    return old.type == BLANK and stored_as(new.type) != "text"


def require_survival(db: Database, table: str, name: str, old: Column, new: Column) -> None:
    if not is_blanked(old, new) and not survives(db, table, old, new):
        raise TargetError(
            f'{db.place.address}: column "{name}" cannot become {new.type}, because rows that '
            f"stay in the table hold {stored_as(old.type)} values that would change. Keep it "
            f"{stored_as(old.type)} in columns.types, or retract the files that gave those rows."
        )


def survives(db: Database, table: str, old: Column, new: Column) -> bool:
    """After a False, the transaction may be good for nothing but a rollback."""
    kinds = (stored_as(old.type), stored_as(new.type))
    value = db.quote(old.name)
    if kinds[0] == kinds[1] or kinds == ("date", "timestamp"):
        return True
    if kinds == ("bigint", "double"):
        return fits_double(db, table, old)
    if not db.any_row(table, f"{value} IS NOT NULL"):
        return True
    numbers = all(kind in ("bigint", "double") or decimal_size(kind) for kind in kinds)
    if not (numbers or "text" in kinds or kinds == ("timestamp", "date")):
        return False
    back = db.converted(db.converted(value, old, new), new, old)
    try:
        return not db.any_row(
            table, f"{value} IS NOT NULL AND ({back} IS NULL OR {back} <> {value})"
        )
    except Refusal:
        return False


def fits_double(db: Database, table: str, column: Column) -> bool:
    """Judged in Python, because databases overflow or saturate on the way back from a double."""
    value = db.quote(column.name)
    large = f"({value} > {_ALWAYS_EXACT} OR {value} < -{_ALWAYS_EXACT})"
    source, after = f"{db.table(table)} WHERE {large}", ""
    while page := [
        int(one) for (one,) in db.first(_PAGE, value, f"{source}{after} ORDER BY {value}")
    ]:
        if any(float(one) != one for one in page):
            return False
        after = f" AND {value} > {page[-1]:d}"
    return True
