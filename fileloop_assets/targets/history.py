"""`<table>_files`: the history of every file, in SQL."""

import secrets
from collections.abc import Collection, Sequence
from datetime import datetime

from fileloop_assets.records import HistoryRow, VersionId
from fileloop_assets.targets.columns import DOCUMENT, FILE_NAME, Column, decoded
from fileloop_assets.targets.database import Database

LOADED = "loaded"
_TYPES = {
    "file": FILE_NAME,
    "version": "bigint",
    "state": "text",
    "rows": "bigint",
    "reason": DOCUMENT,
    "size": "bigint",
    "modified": "timestamptz",
    "hash": "text",
    "seen_at": "timestamptz",
    "loaded_at": "timestamptz",
    "in_source": "boolean",
    "details": DOCUMENT,
}


def create_history(db: Database, table: str) -> None:
    columns = _columns(db)
    db.create(table, columns)
    db.create_index(table, f"fileloop_history_{secrets.token_hex(6)}", columns[:2])


def read_history(db: Database, table: str) -> list[HistoryRow]:
    found = db.rows(f"SELECT {db.listed(_columns(db))} FROM {db.table(table)}")
    zoned = [at for at, kind in enumerate(_TYPES.values()) if kind in ("timestamptz", "boolean")]
    kinds = list(_TYPES.values())
    history = []
    for values in map(list, found):
        for at in zoned:
            values[at] = decoded(values[at], kinds[at])
        history.append(HistoryRow(*values))
    return sorted(history, key=lambda row: row[:2])


def loaded_times(db: Database, table: str, files: Collection[str]) -> dict[VersionId, datetime]:
    """When each loaded version of those files was modified."""
    file, version, modified = map(db.quote, ("file", "version", "modified"))
    select = f"SELECT {file}, {version}, {modified} FROM {db.table(table)}"
    return {
        VersionId(name, number): decoded(when, "timestamptz")
        for condition, values in db.among(file, files)
        for name, number, when in db.rows(f"{select} WHERE {condition} AND {is_loaded(db)}", values)
    }


def is_loaded(db: Database, prefix: str = "") -> str:
    return f"{prefix}{db.quote('state')} = '{LOADED}'"


def write_history(
    db: Database, table: str, rows: Sequence[HistoryRow], forget: Collection[str]
) -> None:
    import polars as pl

    from fileloop_assets.dtypes import dtype_of

    latest = {VersionId(row.file, row.version): row for row in rows}
    gone = {*latest, *(VersionId(file, 0) for file in (*forget, *(row.file for row in rows)))}
    if gone and db.any_row(table):
        for condition, values in db.of_versions(db.quote("file"), db.quote("version"), gone):
            db.run(f"DELETE FROM {db.table(table)} WHERE {condition}", values)
    if latest:
        # A reason may quote the very NUL that the database refused.
        plain = [
            row._replace(reason=row.reason.replace("\0", r"\0")) if row.reason else row
            for row in latest.values()
        ]
        by_column = dict(zip(_TYPES, zip(*plain, strict=True), strict=True))
        schema = {name: dtype_of(kind) for name, kind in _TYPES.items()}
        db.append(table, pl.DataFrame(by_column, schema=schema), _columns(db))


def _columns(db: Database) -> list[Column]:
    return [db.column(name, kind) for name, kind in _TYPES.items()]
