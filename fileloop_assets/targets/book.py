"""The bookkeeping table, `_fileloop`: one entry for each table that fileloop loads in a schema."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from fileloop_assets.errors import TargetError
from fileloop_assets.records import ColumnType
from fileloop_assets.targets.base import Owner
from fileloop_assets.targets.columns import DOCUMENT, FILE_NAME, Column
from fileloop_assets.targets.database import VALUE, Database
from fileloop_assets.targets.naming import BOOK

FORMAT = 1
_TYPES = {"table_name": FILE_NAME, "format": "bigint", "token": "text", "details": DOCUMENT}


class Recorded(NamedTuple):
    """What a column's declaration does not tell."""

    stored_name: str
    type: ColumnType
    fixed: bool


@dataclass(frozen=True)
class Entry:
    """What fileloop knows of one table. It outlives the table."""

    token: str | None = None
    owner: Owner | None = None
    mark: str | None = None
    columns: Mapping[str, Recorded] = field(default_factory=dict)
    fed: Sequence[str] = ()
    """The user's columns that files give. The others take their defaults."""
    key: Sequence[str] = ()
    headers: Mapping[str, str] = field(default_factory=dict)
    merged: Mapping[str, Any] = field(default_factory=dict)
    """What a merged file's target knows of the file."""
    unfinished: bool = False
    """DDL that commits by itself is under way: where the table differs, the entry is right."""
    surplus_tables: Sequence[str] = ()
    surplus_columns: Sequence[str] = ()
    """While unfinished: made for a commit that has not happened, or dropped by one that has."""


def read_entry(db: Database, table: str) -> Entry:
    if (columns := db.describe(BOOK)) is None:
        return Entry()
    if not {"table_name", "format"} <= {column.name for column in columns}:
        raise TargetError(
            f'{db.place.address}: fileloop keeps its notes in "{BOOK}", but a table of that name '
            "is someone else's. Rename it, or give target.table another schema."
        )
    book, name = db.table(BOOK), [db.identity(table)]
    for (number,) in db.rows(f"SELECT {db.quote('format')} FROM {book} {_where(db)}", name):
        if number > FORMAT:
            raise TargetError(
                f"{db.place.address} was written by a newer fileloop (format {number}; this one "
                f"knows {FORMAT}). It was left untouched. Upgrade fileloop."
            )
        [(token, text)] = db.rows(f"SELECT token, details FROM {book} {_where(db)}", name)
        details = json.loads(text)
        details["owner"] = details["owner"] and Owner(*details["owner"])
        details["columns"] = {name: Recorded(*one) for name, one in details["columns"].items()}
        return Entry(token=token, **details)
    return Entry()


def create_book(db: Database) -> None:
    if db.describe(BOOK) is None:
        db.lock(BOOK)  # another table's first load may be making it too
        if db.describe(BOOK) is None:
            db.create_schema()
            db.create(BOOK, _columns(db))


def write_entry(db: Database, table: str, entry: Entry) -> None:
    import polars as pl

    details = {one.name: getattr(entry, one.name) for one in fields(entry) if one.name != "token"}
    book, name, text = db.table(BOOK), db.identity(table), json.dumps(details)
    if db.rows(f"SELECT token FROM {book} {_where(db)}", [name]):
        # In MySQL a DELETE would wait for the entries that other tables' commits hold.
        token = VALUE if entry.token else "NULL"
        changes = f"{db.quote('format')} = {FORMAT}, token = {token}, details = {VALUE}"
        db.run(
            f"UPDATE {book} SET {changes} {_where(db)}", [*filter(None, [entry.token]), text, name]
        )
        return
    schema = dict.fromkeys(_TYPES, pl.String) | {"format": pl.Int64}
    row = pl.DataFrame([(name, FORMAT, entry.token, text)], schema=schema, orient="row")
    db.append(BOOK, row, _columns(db))


def hold_entry(db: Database, table: str) -> str | None:
    """Lock the entry's row until the transaction ends, and return its token."""
    book, name = db.table(BOOK), [db.identity(table)]
    db.run(f"UPDATE {book} SET token = token {_where(db)}", name)
    return next((row[0] for row in db.rows(f"SELECT token FROM {book} {_where(db)}", name)), None)


def _where(db: Database) -> str:
    return f"WHERE {db.quote('table_name')} = {VALUE}"


def _columns(db: Database) -> list[Column]:
    return [db.column(name, kind) for name, kind in _TYPES.items()]
