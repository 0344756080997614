"""What a change will make of a table's columns, worked out before anything is touched."""

import secrets
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from fileloop_assets.names import FILE_COLUMN, VERSION_COLUMN
from fileloop_assets.records import VersionId
from fileloop_assets.targets.base import Change
from fileloop_assets.targets.checks import versions_in
from fileloop_assets.targets.columns import FILE_NAME, Column
from fileloop_assets.targets.database import MARK, Database
from fileloop_assets.targets.history import LOADED
from fileloop_assets.targets.layout import OWN_COLUMNS, Layout, foreign_table


@dataclass(frozen=True)
class Plan:
    """The table before and after a change."""

    before: Layout
    columns: Mapping[str, Column]
    key: Sequence[str]
    mark: str | None

    @property
    def added(self) -> list[Column]:
        return [one for name, one in self.columns.items() if name not in self.before.columns]

    @property
    def retyped(self) -> dict[str, tuple[Column, Column]]:
        return {
            name: (old, self.columns[name])
            for name, old in self.before.columns.items()
            if old.type != self.columns[name].type
        }

    @property
    def has_outranked(self) -> bool:
        """Whether the table of outranked rows is there while the change is under way."""
        return bool(self.columns) and (bool(self.key) or self.before.has_outranked)

    @property
    def holders(self) -> list[str]:
        tables = self.before.tables
        return [tables.rows, tables.outranked][: bool(self.columns) + self.has_outranked]

    def own(self, db: Database, prefix: str = "") -> tuple[str, str | None]:
        """`_file` and, if the table has it, `_version`, as they stand in a statement."""
        file, version = (self.columns.get(name) for name in OWN_COLUMNS)
        assert file
        return prefix + db.quote(file.name), prefix + db.quote(version.name) if version else None


def make_plan(
    db: Database, before: Layout, change: Change, key: Sequence[str], *, versioned: bool
) -> Plan:
    columns = dict(before.columns)
    if not (columns or change.columns):
        return Plan(before, {}, before.entry.key, before.entry.mark)
    if key and not before.has_outranked and db.describe(before.tables.outranked) is not None:
        raise foreign_table(db, before.tables.outranked, "the rows that target.key outranks")
    wanted = {**change.columns, FILE_COLUMN: FILE_NAME}
    loaded = Counter(file for file, _ in {row[:2] for row in change.history if row.state == LOADED})
    several = max(loaded.values(), default=0) > 1
    if versioned or several or VERSION_COLUMN in before.entry.columns:
        wanted[VERSION_COLUMN] = "bigint"
    taken = {db.names.fold(column.name) for column in columns.values()}
    # fileloop's own columns choose their names first, and stand last.
    stored = {}
    for name in sorted(wanted, key=lambda name: name not in OWN_COLUMNS):
        if name not in columns:
            note = before.entry.columns.get(name)
            start = note.stored_name if note and not note.fixed else name
            stored[name] = db.names.stored(start, taken)
            taken.add(db.names.fold(stored[name]))
    for name, kind in wanted.items():
        if (old := columns.get(name)) is None:
            columns[name] = db.column(stored[name], kind)
        elif not old.fixed and old.type != kind:
            columns[name] = replace(db.column(old.name, kind), required=old.required)
    mark = db.mark_of(before.tables.rows) if before.columns else None
    return Plan(before, columns, key, mark or MARK + secrets.token_hex(6))


def within_limit(db: Database, plan: Plan, change: Change) -> tuple[Plan, dict[VersionId, str]]:
    """Holds a plan to the most columns that a table can have, and says which versions do not fit.

    Versions with the fewest new columns get theirs first. Past the limit, a column in which no
    file has a value is not made.
    """
    if db.most_columns is None or not plan.added or len(plan.columns) <= db.most_columns:
        return plan, {}
    kept = {name for name in plan.columns if name in plan.before.columns or name in OWN_COLUMNS}
    reasons = {}
    needs = _filled_columns(change, plan.columns.keys() - kept)
    for version, names in sorted(needs.items(), key=lambda need: len(need[1])):
        if len(kept | names) <= db.most_columns:
            kept |= names
        else:
            reasons[version] = (
                f"{version.file}: it would give the table {len(kept | names):,} columns, and "
                f"{db.product} allows {db.most_columns:,}. Leave some out with columns.drop, or "
                "check pivot.names_from."
            )
    return replace(plan, columns={n: c for n, c in plan.columns.items() if n in kept}), reasons


def _filled_columns(change: Change, names: Collection[str]) -> dict[VersionId, set[str]]:
    filled: dict[VersionId, set[str]] = defaultdict(set)
    for frame in change.frames():
        for part in frame.partition_by(*OWN_COLUMNS):
            [version] = versions_in(part)
            filled[version].update(
                one.name for one in part if one.name in names and one.null_count() < part.height
            )
    return filled
