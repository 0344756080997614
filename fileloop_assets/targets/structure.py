"""Making, retyping and dropping tables and columns.

Where DDL commits by itself, the book first notes what is about to be made, columns pass through
a type that holds both their old and their new values, and `finish` then brings the tables into
line with the book, whether or not the commit happened.
"""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import replace

from fileloop_assets.names import FILE_COLUMN
from fileloop_assets.targets.book import create_book, read_entry, write_entry
from fileloop_assets.targets.columns import Column, stored_as
from fileloop_assets.targets.database import MARK, Database
from fileloop_assets.targets.history import create_history
from fileloop_assets.targets.layout import OWN_COLUMNS, is_surplus, same_type
from fileloop_assets.targets.naming import tables_for
from fileloop_assets.targets.plan import Plan
from fileloop_assets.targets.retyping import is_blanked, require_survival, survives

_KEY_INDEX = "fileloop_key_"


def extend(db: Database, plan: Plan) -> None:
    """Make the missing tables and columns."""
    tables = plan.before.tables
    create_book(db)
    if not plan.before.has_history:
        create_history(db, tables.history)
    columns = list({**plan.columns, **plan.before.columns}.values())  # as yet not retyped
    for table in plan.holders:
        found = db.describe(table)
        if found and table == tables.outranked and not db.any_row(tables.rows):
            db.drop(table)  # the rows were dropped or deleted, and their runners-up go with them
            found = None
        if found is None:
            db.create(table, columns)
            continue
        present = {column.name: column for column in found}
        if missing := [column for column in columns if column.name not in present]:
            db.add_columns(table, missing)
        for column in columns if table == tables.outranked else ():
            if (old := present.get(column.name)) and not same_type(db, old, column):
                # The user retyped it, and rows pass through here on their way in.
                old = replace(old, type=db.capacity(old.declared).type)
                require_survival(db, table, column.name, old, column)
                db.retype(table, old, column, blank=False)


def index_files(db: Database, plan: Plan) -> None:
    for table, ending in zip(plan.holders, ("", "_outranked"), strict=False):
        if db.mark_of(table) is None:
            db.mark(table, plan.columns[FILE_COLUMN], (plan.mark or MARK) + ending)


def index_keys(db: Database, plan: Plan) -> None:
    key = [plan.columns[name] for name in plan.key if name in plan.columns]
    for table in plan.holders:
        digest = hashlib.sha256(repr((plan.mark, table, [one.name for one in key])).encode())
        wanted = {_KEY_INDEX + digest.hexdigest()[:12]} if key else set()
        found = {name for name in db.indexes(table) if name.startswith(_KEY_INDEX)}
        for name in found - wanted:
            db.drop_index(table, name)
        for name in wanted - found:
            db.create_index(table, name, key)


def check_retypes(db: Database, plan: Plan) -> None:
    for name, (old, new) in plan.retyped.items():
        for table in plan.before.holders:
            require_survival(db, table, name, old, new)


def retype(db: Database, plan: Plan) -> None:
    """Inside the transaction, after the removals."""
    if db.atomic_ddl:
        check_retypes(db, plan)
    for old, new in plan.retyped.values():
        for table in plan.holders:
            if not db.atomic_ddl:
                if is_blanked(old, new):
                    db.run(f"UPDATE {db.table(table)} SET {db.quote(old.name)} = NULL")
            elif stored_as(old.type) != stored_as(new.type):
                db.retype(table, old, new, blank=is_blanked(old, new))


def droppable(db: Database, plan: Plan, unused: Collection[str]) -> list[str]:
    names = [
        name
        for name, column in plan.columns.items()
        if name in unused and not column.fixed and name not in (*OWN_COLUMNS, *plan.key)
    ]
    return [
        name
        for name in names
        if not db.is_needed(plan.before.tables.rows, column := plan.columns[name])
        and not any(db.any_row(one, f"{db.quote(column.name)} IS NOT NULL") for one in plan.holders)
    ]


def shrink(db: Database, plan: Plan, dropped: Sequence[str]) -> None:
    for table in plan.holders[: 2 if plan.key else 1]:
        for name in dropped:
            db.drop_column(table, plan.columns[name])
    if plan.has_outranked and not plan.key:
        db.drop(plan.before.tables.outranked)


def prepare(db: Database, plan: Plan) -> None:
    """All the DDL that must come before the transaction, where it cannot be part of it."""
    before = plan.before
    made = [table for table in plan.holders if table not in before.holders]
    if before.has_outranked and not before.columns:
        made = made[:1]
    create_book(db)
    intent = replace(
        before.entry,
        unfinished=bool(made or plan.added or plan.retyped),
        surplus_tables=made,
        surplus_columns=[column.name for column in plan.added],
    )
    if intent.unfinished or intent.token is None:
        db.begin()
        write_entry(db, before.tables.rows, intent)
        db.commit()
    extend(db, plan)
    for old, new in plan.retyped.values():
        for table in plan.holders:
            direct = stored_as(old.type) != "text" and survives(db, table, old, new)
            interim = new if direct else _holding_both(db, old, new)
            if not same_type(db, old, interim):
                db.retype(table, old, interim, blank=False)
    index_files(db, plan)
    index_keys(db, plan)


def finish(db: Database) -> None:
    """Bring the tables into line with an unfinished entry. It can be repeated after a crash."""
    tables = tables_for(db.place.table, db.names)
    entry = read_entry(db, tables.rows)
    if not entry.unfinished:
        return
    wanted = {n.stored_name: n.type for n in entry.columns.values() if not n.fixed}
    found = db.describe(tables.rows) or []
    if is_surplus(db, entry, tables.rows, found):
        db.drop(tables.rows)
    if tables.outranked in entry.surplus_tables and db.describe(tables.outranked):
        db.drop(tables.outranked)
    ours = entry.mark is not None and db.mark_of(tables.rows) == entry.mark
    for table in [tables.rows, tables.outranked][: 2 if entry.key else 1]:
        for column in db.describe(table) or []:
            if column.name in entry.surplus_columns:
                if not db.any_row(table, f"{db.quote(column.name)} IS NOT NULL"):
                    db.drop_column(table, column)
            elif ours and column.name in wanted:
                made = db.column(column.name, wanted[column.name])
                if not same_type(db, column, made):
                    db.retype(table, column, replace(made, required=column.required), blank=False)
    db.begin()
    settled = replace(entry, unfinished=False, surplus_tables=(), surplus_columns=())
    write_entry(db, tables.rows, settled)
    db.commit()


def _holding_both(db: Database, old: Column, new: Column) -> Column:
    if "text" in (stored_as(old.type), stored_as(new.type)):
        return db.column(old.name, "text")
    return Column(old.name, "varchar(80)")  # unlike long text, it can stay in an index
