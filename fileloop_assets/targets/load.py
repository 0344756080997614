"""One commit, for every database: remove, reshape, insert, rank, and note it all in the book."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import polars as pl

from fileloop_assets.errors import TargetError
from fileloop_assets.names import FILE_COLUMN, VERSION_COLUMN
from fileloop_assets.records import VersionId
from fileloop_assets.targets import checks, removal, structure
from fileloop_assets.targets.base import Change
from fileloop_assets.targets.batches import in_batches, one_ahead
from fileloop_assets.targets.book import Entry, hold_entry, write_entry
from fileloop_assets.targets.database import Cramped, Database, Refusal
from fileloop_assets.targets.history import LOADED, loaded_times, write_history
from fileloop_assets.targets.layout import OWN_COLUMNS, recorded, survey
from fileloop_assets.targets.plan import Plan, make_plan, within_limit
from fileloop_assets.targets.ranking import Ranking

Reasons = dict[VersionId, str]
Screen = Callable[[pl.DataFrame], Mapping[VersionId, str]]
Seal = Callable[[Entry, bool], Entry]


def load(
    db: Database,
    change: Change,
    key: Sequence[str],
    *,
    versioned: bool,
    screen: Screen = lambda frame: {},
    seal: Seal = lambda entry, rows_changed: entry,
) -> Reasons:
    """Commit the change, or none of it and say which versions are at fault.

    `screen` may reject further versions. `seal` is the last step inside the transaction.
    """
    db.begin()
    db.lock(db.place.table)
    if not db.atomic_ddl:
        db.commit()
        structure.finish(db)
    before = survey(db)
    _require_token(db, before.entry.token, change)
    plan = make_plan(db, before, change, key, versioned=versioned)
    plan, too_wide = within_limit(db, plan, change)
    if too_wide:
        return too_wide
    commit = _Commit(db, plan, change, screen, seal)
    if db.atomic_ddl:
        db.limit_memory(len(plan.columns))
        while True:
            try:
                return commit.run()
            except Cramped:
                db.rollback()
                if not db.allow_more_memory():
                    raise
                commit.reopen()
    try:
        commit.rehearse_retypes()
        structure.prepare(db, plan)
        return commit.run()
    finally:
        # The outcome stands either way: what is left undone shows as outdated, and is done next.
        with suppress(TargetError):
            db.rollback()
            structure.finish(db)


def _require_token(db: Database, token: str | None, change: Change) -> None:
    if token != change.after:
        raise TargetError(
            f"{db.place.address} was changed by another run meanwhile. Nothing was written; "
            "the next run starts from what is there now.",
            retryable=True,
        )


class _Commit:
    """The transaction. It runs at full speed, and again file by file if the database objects."""

    def __init__(self, db: Database, plan: Plan, change: Change, screen: Screen, seal: Seal):
        self._db, self._plan, self._change, self._screen, self._seal = (
            db,
            plan,
            change,
            screen,
            seal,
        )
        self._tables = plan.before.tables
        self._reasons: Reasons = {}
        self._added: set[VersionId] = set()
        self._redated: list[VersionId] = []
        self._fed = set(plan.before.entry.fed)
        self._ranking: Ranking | None = None
        self._afresh = (
            plan.before.needs_ranking(plan.key)
            or change.clear
            or plan.before.entry.token is None
            or plan.before.entry.mark is None
            or any(plan.columns.get(name) != plan.before.columns.get(name) for name in plan.key)
        )

    def run(self) -> Reasons:
        self._start()
        try:
            self._fill(careful=False)
        except Refusal:
            self._restart()
            self._fill(careful=True)
        if self._reasons:
            self._db.rollback()
        else:
            self._conclude()
        return self._reasons

    def rehearse_retypes(self) -> None:
        """Find out whether the rows that stay survive, before any DDL that cannot be undone."""
        db, before = self._db, self._plan.before
        if not self._plan.retyped:
            return
        db.begin()
        if FILE_COLUMN in before.columns:
            as_it_is = replace(self._plan, columns=before.columns)
            removal.remove_versions(db, as_it_is, self._change.remove)
            if self._change.clear and before.has_history:
                write_history(db, self._tables.history, self._change.history, self._change.forget)
                removal.remove_strays(db, as_it_is)
        structure.check_retypes(db, self._plan)
        db.rollback()

    def reopen(self) -> None:
        """Begin anew after a rollback, which may have let another writer in."""
        db = self._db
        if db.atomic_ddl:
            db.begin()
            db.lock(db.place.table)
            _require_token(db, survey(db).entry.token, self._change)

    def _restart(self) -> None:
        self._db.rollback()
        self.reopen()
        self._start()

    def _start(self) -> None:
        """Everything that comes before the new rows."""
        db, plan, change, tables = self._db, self._plan, self._change, self._tables
        if db.atomic_ddl:
            structure.extend(db, plan)
        if plan.has_outranked:
            self._ranking = Ranking(db, plan, afresh=self._afresh)
        if not db.atomic_ddl:
            db.begin()
            _require_token(db, hold_entry(db, tables.rows), change)
        if self._ranking:
            self._redated = self._find_redated()
        removal.number_rows(db, plan)
        if self._ranking:
            self._ranking.vacate({*change.remove, *self._redated})
        write_history(db, tables.history, change.history, change.forget)
        removal.remove_versions(db, plan, change.remove)
        if change.clear:
            removal.remove_strays(db, plan)
        structure.retype(db, plan)
        if self._ranking:
            if db.atomic_ddl:
                structure.index_files(db, plan)
                structure.index_keys(db, plan)
            self._ranking.withdraw()

    def _find_redated(self) -> list[VersionId]:
        removed = set(self._change.remove)
        times = {
            version: row.modified
            for row in self._change.history
            if row.state == LOADED and (version := VersionId(row.file, row.version)) not in removed
        }
        stored = loaded_times(self._db, self._tables.history, {one.file for one in times})
        return [version for version, modified in times.items() if stored.get(version) != modified]

    def _fill(self, *, careful: bool) -> None:
        db, plan = self._db, self._plan
        for frame in one_ahead(in_batches(self._change.frames(), db.batch_rows)):
            self._reasons = {
                **self._screen(frame),
                **checks.faults(db, frame, plan.columns, plan.key),
                **self._reasons,
            }
            if self._reasons:
                frame = self._without_rejected(frame)
            if self._ranking:
                self._added.update(checks.versions_in(frame))
            if not careful:
                self._insert(frame)
            elif not db.savepoints or db.attempt(partial(self._insert, frame)):
                for part in frame.partition_by(*OWN_COLUMNS):
                    if refusal := db.attempt(partial(self._insert, part)):
                        self._blame(checks.versions_in(part)[0], refusal)
                        if not db.savepoints:
                            self._restart()
        if self._ranking:
            self._rank(self._ranking, careful=careful)

    def _rank(self, ranking: Ranking, *, careful: bool) -> None:
        self._reasons = ranking.faults(self._added) | self._reasons
        if not self._reasons:
            refusals = ranking.settle(self._added, self._redated, self._fed, careful=careful)
            for version, refusal in refusals.items():
                self._blame(version, refusal)

    def _without_rejected(self, frame: pl.DataFrame) -> pl.DataFrame:
        schema = {name: frame.schema[name] for name in OWN_COLUMNS}
        rejected = pl.DataFrame(list(self._reasons), schema=schema, orient="row")
        own = frame.select(OWN_COLUMNS).with_row_index("at")
        return frame[own.join(rejected, on=OWN_COLUMNS, how="anti", maintain_order="left")["at"]]

    def _insert(self, frame: pl.DataFrame) -> None:
        plan = self._plan
        given = [one for one in frame if one.name in plan.columns]
        for one in frame:
            if one.name != VERSION_COLUMN and one.name not in plan.columns and one.count():
                raise ValueError(f"a frame has values for {one.name!r}, which the change lacks")
        given = [one for one in given if one.count() or not plan.columns[one.name].generated]
        columns = [plan.columns[one.name] for one in given]
        self._fed.update(one.name for one in given if plan.columns[one.name].fixed)
        table = self._tables.outranked if plan.key else self._tables.rows
        self._db.append(table, checks.typed(pl.DataFrame(given), columns), columns)

    def _blame(self, version: VersionId, refusal: Refusal) -> None:
        self._reasons[version] = (
            f"{version.file}: the table refused its rows: {refusal.words.rstrip('.')}. "
            "Correct the file, or change the table."
        )

    def _conclude(self) -> None:
        db, plan, change = self._db, self._plan, self._change
        dropped = structure.droppable(db, plan, change.unused)
        columns = {name: one for name, one in plan.columns.items() if name not in dropped}
        before = plan.before.entry
        entry = replace(before, token=change.token, owner=change.owner)
        if columns:
            headers = {**change.headers, **before.headers}
            entry = replace(
                entry,
                mark=plan.mark,
                columns=recorded(columns),
                fed=sorted(self._fed),
                key=list(plan.key),
                headers={name: text for name, text in headers.items() if name in columns},
            )
        if db.atomic_ddl:
            structure.index_files(db, plan)  # after a first load, it is built in one sort
            structure.shrink(db, plan, dropped)
        else:
            unkeyed = [self._tables.outranked] if plan.has_outranked and not plan.key else []
            entry = replace(
                entry,
                unfinished=bool(dropped or unkeyed or plan.retyped),
                surplus_tables=unkeyed,
                surplus_columns=[plan.columns[name].name for name in dropped],
            )
        reranked = self._redated or (self._ranking and self._afresh)
        entry = self._seal(entry, bool(change.remove or change.clear or reranked))
        write_entry(db, self._tables.rows, entry)
        db.commit()
