"""What a table is now: its entry in the book, held against what the database shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from fileloop_assets.errors import TargetError
from fileloop_assets.names import FILE_COLUMN, VERSION_COLUMN, column_name
from fileloop_assets.records import ColumnType, HistoryRow
from fileloop_assets.targets.book import Entry, Recorded, read_entry
from fileloop_assets.targets.columns import Column
from fileloop_assets.targets.database import Database
from fileloop_assets.targets.naming import BOOK, Tables, tables_for

OWN_COLUMNS = (FILE_COLUMN, VERSION_COLUMN)


@dataclass(frozen=True)
class Layout:
    """A pipeline's tables. The entry is corrected for whatever was done to them from outside."""

    tables: Tables
    entry: Entry
    columns: Mapping[str, Column]
    """By the names that files use, `_file` and `_version` among them. Empty without a table."""
    has_history: bool
    has_outranked: bool

    @property
    def holders(self) -> list[str]:
        """The tables that hold files' rows."""
        if not self.columns:
            return []
        return [self.tables.rows, *([self.tables.outranked] if self.has_outranked else [])]

    @property
    def types(self) -> dict[str, ColumnType]:
        columns = self.entry.columns
        return {name: one.type for name, one in columns.items() if name not in OWN_COLUMNS}

    def needs_ranking(self, key: Sequence[str]) -> bool:
        """Whether the rows are not, or not surely, arranged by that key."""
        changed = tuple(self.entry.key) != tuple(key)
        return bool(self.columns) and (changed or bool(key) != self.has_outranked)


def survey(db: Database) -> Layout:
    tables = tables_for(db.place.table, db.names)
    if db.identity(tables.rows) == BOOK:
        raise TargetError(f'"{BOOK}" holds fileloop\'s own notes. Choose another target.table.')
    entry = read_entry(db, tables.rows)
    history = db.describe(tables.history)
    if history and not set(HistoryRow._fields) <= {column.name for column in history}:
        raise foreign_table(db, tables.history, "the history of its files")
    if history is None:
        entry = replace(entry, token=None)
    found = db.describe(tables.rows) or []
    if not is_surplus(db, entry, tables.rows, found):
        found = [column for column in found if column.name not in entry.surplus_columns]
    else:
        found = []
    if found and (entry.mark is None or db.mark_of(tables.rows) != entry.mark):
        entry = replace(entry, owner=None, mark=None)
    columns = _named(db, entry, found)
    if columns:
        entry = replace(entry, columns=recorded(columns))
    has_outranked = bool(entry.key) and db.describe(tables.outranked) is not None
    return Layout(tables, entry, columns, history is not None, has_outranked)


def is_surplus(db: Database, entry: Entry, table: str, found: Sequence[Column]) -> bool:
    """Whether a table is the empty one made for a commit that never came, and not the user's."""
    if table not in entry.surplus_tables or not found:
        return False
    return {column.name for column in found} == set(entry.surplus_columns) and not db.any_row(table)


def recorded(columns: Mapping[str, Column]) -> dict[str, Recorded]:
    return {name: Recorded(one.name, one.type, one.fixed) for name, one in columns.items()}


def foreign_table(db: Database, table: str, purpose: str) -> TargetError:
    return TargetError(
        f'{db.place.address}: fileloop keeps {purpose} in "{table}", but a table of that name is '
        "someone else's. Rename it, or choose another target.table."
    )


def same_type(db: Database, one: Column, other: Column) -> bool:
    return db.capacity(one.declared) == db.capacity(other.declared)


def _named(db: Database, entry: Entry, found: Sequence[Column]) -> dict[str, Column]:
    known = {one.stored_name: name for name, one in entry.columns.items()}
    exact = {known.get(column.name, column.name) for column in found}
    columns: dict[str, Column] = {}
    for column in found:
        name = known.get(column.name) or column_name(column.name)
        if name in columns or (column.name not in known and name != column.name and name in exact):
            name = f"{column.name} "  # "Net" beside "net": no header leads to this one
        note = entry.columns.get(name)
        if note and entry.mark and not note.fixed and note.stored_name == column.name:
            made = db.column(column.name, note.type)
            if entry.unfinished or same_type(db, column, made):
                columns[name] = replace(made, required=column.required)
                continue
        columns[name] = replace(column, type=db.capacity(column.declared).type, fixed=True)
    return columns
