"""Decides whether the staged versions fit the table, and with which columns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from fileloop_assets.loop import parts
from fileloop_assets.loop.choose import Choice, choose, group_of
from fileloop_assets.loop.opened import Loop
from fileloop_assets.loop.stage import refused
from fileloop_assets.records import BLANK, Columns, VersionId
from fileloop_assets.shaping.outcomes import Settled, Shaped
from fileloop_assets.state.files import Version
from fileloop_assets.targets.base import TargetState

_NARROWER = {("bigint", "double"), ("date", "timestamp")}


class Staged(NamedTuple):
    shaped: Shaped
    part: Path
    item: int


@dataclass(frozen=True)
class Fit:
    choice: Choice
    staged: Mapping[VersionId, Staged]
    """The wanted versions whose rows are about to be written."""
    columns: Columns
    unused: tuple[str, ...]
    notes: tuple[str, ...]
    warnings: Mapping[VersionId, str]


def fit(loop: Loop, state: TargetState, known: dict[VersionId, Staged]) -> Fit | None:
    """None means that some versions were refused or lost, so the choice must be made anew.

    The caller holds the lock. `known` has the parts that need not be read back, and gains the rest.
    """
    choice = choose(loop.book.files, loop.pipeline.source)
    waiting = {key: v for key, v in sorted(choice.wanted.items()) if v.part}
    staged = _read_back(loop, waiting, known)
    if staged is None:
        return None
    if not staged:
        return Fit(choice, staged, state.columns, (), (), {})
    refusals, warnings = _shrinkage(loop, choice, staged)
    if refuse(loop, refusals):
        return None
    # A version without rows that only an older recipe shaped says nothing about today's columns.
    everything = all(v.part or not v.rows for v in choice.wanted.values())
    reshaped = any(v.loaded_recipe not in ("", v.recipe) for v in waiting.values())
    stored = state.columns
    if reshaped and everything:
        earlier = {key: one for key, one in staged.items() if waiting[key].loaded_at}
        stored = _retyped(loop, state, earlier)
    settled, refusals = _settle(loop, state, stored, staged)
    if refuse(loop, refusals):
        return None
    unused: tuple[str, ...] = ()
    if reshaped or (everything and any(v.redo for v in waiting.values())):
        used = {name for one in staged.values() for name in one.shaped.columns}
        unused = tuple(name for name in state.columns if name not in used | state.fixed)
    notes = settled.notes
    if reshaped and everything:
        notes = _changes(state.columns, settled.columns, unused)
    return Fit(choice, staged, settled.columns, unused, notes, warnings)


def refuse(loop: Loop, reasons: Mapping[VersionId, str]) -> bool:
    for key, reason in reasons.items():
        record = loop.book.files[key.file]
        reason = reason if key.file in reason else f"{key.file}: {reason}"
        loop.book.put(record.with_versions(refused(record.version(key.version), reason)))
    return bool(reasons)


def _read_back(
    loop: Loop, waiting: Mapping[VersionId, Version], known: dict[VersionId, Staged]
) -> dict[VersionId, Staged] | None:
    staged, lost = {}, False
    read: dict[str, parts.Outcomes | None] = {}
    for key, version in waiting.items():
        name, _, item = str(version.part).rpartition("/")
        if key not in known or not name.endswith(known[key].part.name):
            known.pop(key, None)
            if name not in read:
                read[name] = parts.read_outcomes(loop.staged / name)
            if (outcomes := read[name]) and isinstance(shaped := outcomes[int(item)], Shaped):
                known[key] = Staged(shaped, loop.staged / name, int(item))
        if key in known and version.tried == loop.recipes.of(key.file).judging:
            staged[key] = known[key]
        else:
            dropped = replace(version, part=None, redo=version.state == "loaded")
            loop.book.put(loop.book.files[key.file].with_versions(dropped))
            lost = True
    return None if lost else staged


def _shrinkage(
    loop: Loop, choice: Choice, staged: Mapping[VersionId, Staged]
) -> tuple[dict[VersionId, str], dict[VersionId, str]]:
    """The refusals and the warnings for versions that bring far fewer rows than they replace."""
    rules = loop.pipeline.source
    refusals: dict[VersionId, str] = {}
    warnings: dict[VersionId, str] = {}
    if rules.on_shrink == "allow":
        return refusals, warnings
    displaced: dict[object, tuple[int, str, int]] = {}
    for file, record in loop.book.files.items():
        for v in record.versions:
            held = v.rows and v.state in ("loaded", "waiting") and not v.out
            if held and (file, v.number) not in choice.wanted:
                displaced[file] = displaced[group_of(v, rules)] = (v.rows or 0, file, v.number)
    displaced.pop(None, None)
    for key, one in staged.items():
        version, shaped = choice.wanted[key], one.shaped
        old = displaced.get(key.file) or displaced.get(group_of(version, rules))
        if not old or version.loaded_at or version.restored_from or shaped.rows * 2 >= old[0]:
            continue
        rows, file, number = old
        fact = f"{key.file} has {shaped.rows:,} rows where version {number} of {file} had {rows:,}"
        if shaped.rows_in and rules.on_shrink == "warn":
            warnings[key] = f'{fact}. To go back: fileloop restore "{file}" --version {number}'
        else:
            refusals[key] = (
                f"{fact}, so the old rows stay. To take them out, use `fileloop retract`, "
                "or set source.on_shrink: allow."
            )
    return refusals, warnings


def _settle(
    loop: Loop, state: TargetState, stored: Columns, staged: Mapping[VersionId, Staged]
) -> tuple[Settled, dict[VersionId, str]]:
    from fileloop_assets.shaping.settle import settle

    keys = {str(at): key for at, key in enumerate(staged)}
    settled = settle(
        stored,
        {name: (key.file, staged[key].shaped) for name, key in keys.items()},
        loop.pipeline,
        fixed=state.fixed,
        widens_exactly=lambda column: (
            not state.has_rows
            or state.columns.get(column) != "bigint"
            or loop.target.widens_exactly(column)
        ),
    )
    return settled, {keys[name]: reason for name, reason in settled.refused.items()}


def _retyped(loop: Loop, state: TargetState, earlier: Mapping[VersionId, Staged]) -> Columns:
    """The types under new settings, on the word of the files that were loaded before.

    Files that were refused get no say, or any change of settings would let their stray words in.
    """
    fixed = {name: kind for name, kind in state.columns.items() if name in state.fixed}
    fresh = _settle(loop, replace(state, has_rows=False), fixed, earlier)[0].columns
    columns = dict(state.columns)
    for name, kind in fresh.items():
        if name not in columns or (kind != BLANK and (kind, columns[name]) not in _NARROWER):
            columns[name] = kind
    return columns


def _changes(old: Columns, new: Columns, unused: tuple[str, ...]) -> tuple[str, ...]:
    notes = [f'Column "{name}" is no longer given by any file.' for name in unused]
    for name, kind in new.items():
        if name not in old:
            notes.append(f'Column "{name}" is new ({kind}).')
        elif old[name] != kind:
            notes.append(f'Column "{name}" changes from {old[name]} to {kind}.')
    return tuple(notes)
