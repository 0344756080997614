"""Carries a choice out in the target, in one transaction, and then notes it in the ledger."""

import time
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from fileloop_assets.loop import parts
from fileloop_assets.loop.choose import outcome
from fileloop_assets.loop.fit import Fit, refuse
from fileloop_assets.loop.history import history_rows, is_behind, owner_of
from fileloop_assets.loop.opened import Loop
from fileloop_assets.names import FILE_COLUMN, VERSION_COLUMN
from fileloop_assets.records import VersionId
from fileloop_assets.shaping.outcomes import ITEM
from fileloop_assets.state.files import FileRecord
from fileloop_assets.targets.base import Change, TargetState

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Published:
    """What a commit did to the table, as rows by file."""

    added: Mapping[str, int]
    replaced: Mapping[str, int]
    removed: Mapping[str, int]
    moves: Mapping[str, str]
    """The removed files whose rows were added under a new name, with that name."""

    def changes(self) -> dict[str, Mapping[str, int]]:
        """Rows by file under each verb, as users are told. A move counts once."""
        arrived = set(self.moves.values())
        return {
            "add": {file: rows for file, rows in self.added.items() if file not in arrived},
            "replace": self.replaced,
            "move": {f"{old} to {new}": self.added[new] for old, new in self.moves.items()},
            "retract": {file: n for file, n in self.removed.items() if file not in self.moves},
        }


def publish(loop: Loop, state: TargetState, fit: Fit) -> Published | None:
    """None means that the target rejected some versions, and nothing was written.

    The caller holds the lock.
    """
    book, now = loop.book, time.time()
    after = {r.file: r for r in outcome(book.files, loop.pipeline.source, fit.choice, now)}
    for key, one in fit.staged.items():
        record, version = after.get(key.file, book.files[key.file]), fit.choice.wanted[key]
        loaded = version.became(
            "loaded",
            " ".join(filter(None, [fit.warnings.get(key), *one.shaped.notes])) or None,
            now,
            part=None,
            redo=False,
            rows=one.shaped.rows,
            loaded_at=now,
            loaded_recipe=version.recipe,
        )
        after[key.file] = record.with_versions(loaded)
    after = {file: r for file, r in book.files.items() if not r.published} | after
    leaving = {
        VersionId(file, v.number): v.rows or 0
        for file in after
        for v in book.files[file].versions
        if v.state == "loaded" and (file, v.number) not in fit.choice.wanted
    }
    change = _change(loop, state, fit, after, leaving)
    # The rows that a table came with are replaced by files, never by nothing.
    too_soon = change.clear and state.has_rows and not fit.choice.wanted
    if too_soon or not (after or is_behind(loop, state)):
        return Published({}, {}, {}, {})
    if not loop.dry and refuse(loop, loop.target.commit(change)):
        return None
    summary = _published(fit, leaving, after)
    for record in after.values():
        book.put_as_is(replace(record, published=True))
    book.forget(change.forget)
    columns = {name: kind for name, kind in fit.columns.items() if name not in fit.unused}
    book.put_pipeline(replace(book.pipeline, token=change.token, columns=columns))
    return summary


def _change(
    loop: Loop,
    state: TargetState,
    fit: Fit,
    after: Mapping[str, FileRecord],
    leaving: Mapping[VersionId, int],
) -> Change:
    forget = {file for file, r in after.items() if not r.versions and r.place != "source"}
    headers: dict[str, str] = {}
    for one in fit.staged.values():
        headers = {**one.shaped.headers, **headers} if one.shaped.headers else headers
    return Change(
        after=state.token,
        token=uuid.uuid4().hex,
        owner=owner_of(loop),
        columns=fit.columns,
        history=[row for file, r in after.items() if file not in forget for row in history_rows(r)],
        remove=[*leaving, *fit.staged],
        frames=partial(_frames, fit) if fit.staged else tuple,
        forget=forget,
        unused=fit.unused,
        headers=headers,
        clear=state.owner is None and loop.pipeline.target.existing_rows == "replace",
    )


def _frames(fit: Fit) -> Iterator["pl.DataFrame"]:
    import polars as pl

    from fileloop_assets.shaping.cast import typed

    by_part: dict[Path, dict[int, VersionId]] = defaultdict(dict)
    for key, one in fit.staged.items():
        by_part[one.part][one.item] = key
    for part, keys in by_part.items():
        shaped = {item: fit.staged[key].shaped for item, key in keys.items()}
        items = [keys.get(item, VersionId("", 0)) for item in range(max(keys) + 1)]
        files = pl.Series(FILE_COLUMN, [key.file for key in items], pl.String)
        versions = pl.Series(VERSION_COLUMN, [key.version for key in items], pl.Int64)
        for chunk in parts.read_chunks(part):
            frame = typed(chunk, shaped, fit.columns)
            if frame.height:
                item = frame.drop_in_place(ITEM)
                yield pl.DataFrame(
                    [*frame.get_columns(), files.gather(item), versions.gather(item)]
                )


def _published(
    fit: Fit, leaving: Mapping[VersionId, int], after: Mapping[str, FileRecord]
) -> Published:
    added: dict[str, int] = defaultdict(int)
    replaced: dict[str, int] = defaultdict(int)
    removed: dict[str, int] = defaultdict(int)
    for key, rows in leaving.items():
        removed[key.file] += rows
    for key, one in fit.staged.items():
        again = key.file in removed or fit.choice.wanted[key].state == "loaded"
        (replaced if again else added)[key.file] += one.shaped.rows
    gone = {file: rows for file, rows in removed.items() if file not in replaced}
    moves = {
        file: last.moved_to
        for file, rows in gone.items()
        if (last := after[file].last) and last.moved_to and added.get(last.moved_to) == rows
    }
    return Published(dict(added), dict(replaced), gone, moves)
