"""A table in a database as the target."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from fileloop_assets.errors import TargetError
from fileloop_assets.names import FILE_COLUMN
from fileloop_assets.records import HistoryRow, VersionId
from fileloop_assets.targets.base import Change, TargetState
from fileloop_assets.targets.columns import decoded
from fileloop_assets.targets.database import Database, Place
from fileloop_assets.targets.history import read_history
from fileloop_assets.targets.layout import Layout, survey
from fileloop_assets.targets.retyping import fits_double

Connect = Callable[[Place, bool], Database | None]
"""Opens a place, for writing or not. None means that there is no database yet to read."""


@dataclass(frozen=True)
class TableTarget:
    """Each call opens the database, does its work and closes it."""

    place: Place
    connect: Connect
    key: Sequence[str]
    versioned: bool

    def address(self) -> str:
        return self.place.address

    def state(self) -> TargetState:
        with self.reading() as found:
            return self.state_of(*found) if found else TargetState()

    def state_of(self, db: Database, layout: Layout) -> TargetState:
        types = layout.types
        return TargetState(
            token=layout.entry.token,
            owner=layout.entry.owner,
            columns=types,
            fixed=frozenset(n for n, one in layout.columns.items() if one.fixed and n in types),
            has_table=bool(layout.columns),
            has_rows=bool(layout.columns) and db.any_row(layout.tables.rows),
            outdated=layout.entry.unfinished
            or (layout.entry.mark is not None and layout.needs_ranking(self.key)),
        )

    def history(self) -> list[HistoryRow]:
        with self.reading() as found:
            if not found or not found[1].has_history:
                return []
            return read_history(found[0], found[1].tables.history)

    def commit(self, change: Change) -> Mapping[VersionId, str]:
        from fileloop_assets.targets.load import load

        with self.writing() as db:
            return load(db, change, self.key, versioned=self.versioned)

    def widens_exactly(self, column: str) -> bool:
        with self.reading() as found:
            if not found or column not in found[1].columns:
                return True
            db, layout = found
            return all(fits_double(db, table, layout.columns[column]) for table in layout.holders)

    def count_rows(self, files: Collection[str] | None = None) -> dict[str | None, int]:
        counts: Counter[str | None] = Counter()
        with self.reading() as found:
            if not found:
                return {}
            db, layout = found
            if (column := layout.columns.get(FILE_COLUMN)) is None:
                total = _total(db, layout) if layout.columns and files is None else 0
                return {None: total} if total else {}
            file = db.quote(column.name)
            conditions = [("1 = 1", ())] if files is None else list(db.among(file, set(files)))
            for table in layout.holders:
                select = f"SELECT {file}, COUNT(*) FROM {db.table(table)}"
                for condition, values in conditions:
                    counts.update(
                        dict(db.rows(f"{select} WHERE {condition} GROUP BY {file}", values))
                    )
        return dict(counts)

    def head(self, rows: int) -> tuple[list[str], list[tuple[object, ...]], int]:
        with self.reading() as found:
            if not found or not found[1].columns:
                return [], [], 0
            db, layout = found
            columns = list(layout.columns.values())
            first = db.first(rows, db.listed(columns), db.table(layout.tables.rows))
            kinds = [column.type for column in columns]
            values = [tuple(map(decoded, row, kinds)) for row in first]
            return [column.name for column in columns], values, _total(db, layout)

    @contextmanager
    def reading(self) -> Iterator[tuple[Database, Layout] | None]:
        if (db := self.connect(self.place, False)) is None:
            yield None
            return
        with _closing(db):
            yield db, survey(db)

    @contextmanager
    def writing(self) -> Iterator[Database]:
        db = self.connect(self.place, True)
        assert db is not None
        with _closing(db):
            yield db


@contextmanager
def _closing(db: Database) -> Iterator[None]:
    try:
        yield
    finally:
        # What was committed is safe by now, and a failure here must not hide an earlier one.
        with suppress(TargetError):
            db.guarded(db.close)


def _total(db: Database, layout: Layout) -> int:
    return int(db.rows(f"SELECT COUNT(*) FROM {db.table(layout.tables.rows)}")[0][0])
