"""A merged file as the target. Its rows and history live in a hidden DuckDB file beside it.

The new file is written under a temporary name as the last step of the transaction, so a file that
cannot be written changes nothing, and it takes the old file's place once that has committed.
"""

import hashlib
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from fileloop_assets.errors import TargetError
from fileloop_assets.names import FILE_COLUMN, SHEET_COLUMN, VERSION_COLUMN
from fileloop_assets.records import HistoryRow, VersionId
from fileloop_assets.settings.places import Target as Settings
from fileloop_assets.targets.base import Change, TargetState
from fileloop_assets.targets.book import Entry
from fileloop_assets.targets.database import Database
from fileloop_assets.targets.table import TableTarget

if TYPE_CHECKING:
    import polars as pl

_POSITION = "Fileloop Row"
"""Keeps a file's rows in their order. No header leads to this name."""
_ADDED = (FILE_COLUMN, SHEET_COLUMN, VERSION_COLUMN)

Condition = Literal["current", "stale", "missing", "foreign"]


@dataclass(frozen=True)
class MergedTarget:
    """The merged file, and the table from which it is written."""

    path: Path
    settings: Settings
    store: TableTarget

    def address(self) -> str:
        return self.settings.url

    def state(self) -> TargetState:
        with self.store.reading() as found:
            state = self.store.state_of(*found) if found else TargetState()
            entry = found[1].entry if found else Entry()
            condition = self._condition(entry)
        columns = {name: kind for name, kind in state.columns.items() if name != _POSITION}
        state = replace(state, columns=columns)
        if condition == "foreign":
            return replace(state, owner=None, has_table=True, has_rows=True, outdated=bool(columns))
        behind = state.has_table and (condition != "current" or self._is_restyled(entry))
        return replace(state, outdated=state.outdated or behind)

    def history(self) -> list[HistoryRow]:
        return self.store.history()

    def widens_exactly(self, column: str) -> bool:
        return self.store.widens_exactly(column)

    def count_rows(self, files: Collection[str] | None = None) -> dict[str | None, int]:
        return self.store.count_rows(files)

    def head(self, rows: int) -> tuple[list[str], list[tuple[object, ...]], int]:
        with self.store.reading() as found:
            if not found or not found[1].columns:
                return [], [], 0
            db, layout = found
            [(total,)] = db.rows(f"SELECT COUNT(*) FROM {db.table(layout.tables.rows)}")
            headers, what, source = self._query(db, layout.entry)
            return headers, db.first(rows, what, source), total

    def commit(self, change: Change) -> Mapping[VersionId, str]:
        from fileloop_assets.targets.book import read_entry
        from fileloop_assets.targets.load import load
        from fileloop_assets.targets.writers import unwritable

        draft = self.path.with_name(f".{self.path.name}.part")
        with self.store.writing() as db:
            before = read_entry(db, db.place.table)
            condition = self._condition(before)
            if condition == "foreign" and not change.clear:
                raise TargetError(
                    f"{self.address()} is not as fileloop left it, and will not be overwritten. "
                    "Move it away, or set target.existing_rows: replace."
                )

            drafted = False

            def seal(entry: Entry, rows_changed: bool) -> Entry:
                nonlocal drafted
                same = condition == "current" and entry.columns == before.columns
                same = same and entry.headers == before.headers and not self._is_restyled(entry)
                if not entry.columns or (same and not rows_changed):
                    return entry
                drafted = True
                return replace(entry, merged=db.guarded(lambda: self._write(db, entry, draft)))

            try:
                reasons = load(
                    db,
                    self._positioned(change),
                    self.store.key,
                    versioned=self.store.versioned,
                    screen=lambda frame: unwritable(frame, self.settings, change.headers),
                    seal=seal,
                )
                if drafted:
                    self._put_in_place(draft)
            finally:
                with suppress(OSError):
                    draft.unlink()
        return reasons

    def _positioned(self, change: Change) -> Change:
        import polars as pl

        def frames() -> Iterator["pl.DataFrame"]:
            done = 0
            for frame in change.frames():
                positions = pl.int_range(done, done + frame.height, eager=True)
                yield frame.hstack([positions.alias(_POSITION)])
                done += frame.height

        columns = {**change.columns, _POSITION: "bigint"} if change.columns else {}
        return replace(change, columns=columns, frames=frames)

    def _query(self, db: Database, entry: Entry) -> tuple[list[str], str, str]:
        """The headers, and what to select from where."""
        as_written = self.settings.as_written
        names = [name for name in entry.columns if name not in (*_ADDED, _POSITION)]
        names += [name for name in _ADDED if name in entry.columns and not as_written]
        order = [name for name in (FILE_COLUMN, VERSION_COLUMN, _POSITION) if name in entry.columns]
        wanted, by = (
            ", ".join(db.quote(entry.columns[name].stored_name) for name in some)
            for some in (names, order)
        )
        headers = [entry.headers.get(name, name) if as_written else name for name in names]
        return headers, wanted, f"{db.table(db.place.table)} ORDER BY {by}"

    def _write(self, db: Database, entry: Entry, draft: Path) -> dict[str, Any]:
        from fileloop_assets.targets.dialects.duck import DuckDB
        from fileloop_assets.targets.writers import write_file

        assert isinstance(db, DuckDB)
        headers, what, source = self._query(db, entry)
        [(total,)] = db.rows(f"SELECT COUNT(*) FROM {db.table(db.place.table)}")
        write_file(draft, headers, db.frames(f"SELECT {what} FROM {source}"), total, self.settings)
        # Until the rename the old file stays, and must still be known as fileloop's own.
        old = _digest(self.path) if self.path.exists() else None
        stamp = {"stat": _stat(draft), "hash": _digest(draft), "old": old}
        return {**stamp, "style": self._style()}

    def _put_in_place(self, draft: Path) -> None:
        deadline = time.monotonic() + self.store.place.wait_seconds
        while True:
            try:
                draft.replace(self.path)
                return
            except OSError as error:
                held = isinstance(error, PermissionError)
                if not held or time.monotonic() >= deadline:
                    advice = " If Excel or another program has it open, close it." if held else ""
                    raise TargetError(
                        f"{self.address()} cannot be replaced: {error.strerror}.{advice} "
                        "Nothing was lost; the next run writes it.",
                        retryable=True,
                    ) from None
            time.sleep(0.2)

    def _condition(self, entry: Entry) -> Condition:
        stamp = entry.merged
        try:
            if (stat := _stat(self.path)) == stamp.get("stat"):
                return "current"
            if stat[0] == 0:
                return "missing"
            if not stamp:
                return "foreign"
            digest = _digest(self.path)  # a copy or a restore changes only the times
        except FileNotFoundError:
            return "missing"
        except OSError as error:
            raise TargetError(
                f"{self.address()} cannot be read: {error.strerror}. If Excel or another program "
                "has it open, close it.",
                retryable=True,
            ) from None
        if digest == stamp["hash"]:
            return "current"
        return "stale" if digest == stamp["old"] else "foreign"

    def _style(self) -> list[object]:
        one = self.settings
        return [one.separator, one.encoding, one.as_written, one.escape_formulas]

    def _is_restyled(self, entry: Entry) -> bool:
        return bool(entry.merged.get("style") != self._style())


def _stat(path: Path) -> list[int]:
    found = path.stat()
    return [found.st_size, found.st_mtime_ns]


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
