"""Taking rows out, by the file and the version that they came from."""

from collections.abc import Collection

from fileloop_assets.names import VERSION_COLUMN
from fileloop_assets.records import VersionId
from fileloop_assets.targets.database import Database
from fileloop_assets.targets.history import is_loaded
from fileloop_assets.targets.plan import Plan


def number_rows(db: Database, plan: Plan) -> None:
    """Fill a new `_version` column from the history, before the change is written to that."""
    if VERSION_COLUMN in plan.before.columns or VERSION_COLUMN not in plan.columns:
        return
    for table in map(db.table, plan.before.holders):
        file, version = plan.own(db)
        db.run(
            f"UPDATE {table} SET {version} = (SELECT MAX(h.{db.quote('version')}) "
            f"{_loaded(db, plan, f'{table}.{file}')}) WHERE {file} IS NOT NULL"
        )


def remove_versions(db: Database, plan: Plan, versions: Collection[VersionId]) -> None:
    for table in plan.before.holders:
        if versions and db.any_row(table):
            for condition, values in db.of_versions(*plan.own(db), versions):
                db.run(f"DELETE FROM {db.table(table)} WHERE {condition}", values)


def remove_strays(db: Database, plan: Plan) -> None:
    """Remove the rows that no loaded version accounts for, once the history is written."""
    for table in map(db.table, plan.before.holders):
        file, version = plan.own(db, f"{table}.")
        numbered = f" AND h.{db.quote('version')} = {version}" if version else ""
        db.run(
            f"DELETE FROM {table} WHERE NOT EXISTS (SELECT 1 {_loaded(db, plan, file)}{numbered})"
        )


def _loaded(db: Database, plan: Plan, file: str) -> str:
    history = db.table(plan.before.tables.history)
    return f"FROM {history} h WHERE h.{db.quote('file')} = {file} AND {is_loaded(db, 'h.')}"
