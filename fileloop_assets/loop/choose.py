"""Which versions should hold rows. Pure: it reads records and changes nothing."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from fileloop_assets.loop.recipe import Recipe, Recipes
from fileloop_assets.records import VersionId
from fileloop_assets.settings.places import Source
from fileloop_assets.state.files import FileRecord, Version

Records = Mapping[str, FileRecord]
Group = tuple[str, ...]
Rank = tuple[float, str, int]
_Able = Callable[[str, Version], bool]


@dataclass(frozen=True)
class Choice:
    able: Mapping[str, list[Version]]
    """For each file, the versions that would hold rows if no other file outranked them."""
    winners: Mapping[Group, Rank]
    wanted: Mapping[VersionId, Version]
    mirror: bool
    """Whether the files that left the source lose their rows."""


def is_ready(_file: str, version: Version) -> bool:
    """Whether a version has rows to hold now: in the table, or staged."""
    return version.state == "loaded" or version.part is not None


def choose(
    records: Records, rules: Source, able: _Able = is_ready, grouped: _Able = lambda *_: True
) -> Choice:
    """`able` says which versions can hold rows, and `grouped` which can be outranked yet."""
    mirror = rules.on_missing == "retract"
    by_file = _able_versions(records, rules, able, mirror)
    if mirror and rules.select == "latest" and not by_file:
        # The last file's rows stay until a good one takes its place.
        mirror = False
        by_file = _able_versions(records, rules, able, mirror)
    moved = [file for file, some in by_file.items() if any(v.moved_to for v in some)]
    for file in moved:
        by_file[file] = [v for v in by_file[file] if not _has_arrived(v, records, by_file)]
    wanted = {VersionId(file, v.number): v for file, some in by_file.items() for v in some}
    winners: dict[Group, Rank] = {}
    if rules.replace_by or rules.select == "latest":
        ranked = {
            key: (group, rank_of(key.file, v, rules))
            for key, v in wanted.items()
            if grouped(key.file, v) and (group := group_of(v, rules)) is not None
        }
        for group, rank in ranked.values():
            winners[group] = max(rank, winners.get(group, rank))
        for key, (group, rank) in ranked.items():
            if rank != winners[group]:
                del wanted[key]
    return Choice(by_file, winners, wanted, mirror)


def to_shape(records: Records, rules: Source, recipes: Recipes) -> dict[VersionId, Version]:
    """The versions to shape next, hoping that each will pass. After a refusal, ask again."""

    def may_pass(file: str, version: Version) -> bool:
        return is_ready(file, version) or _is_due(version, recipes.of(file))

    def competes(file: str, version: Version) -> bool:
        # A correction is shaped even if it is outranked, or the rows it replaces would stay.
        if version.state == "waiting" and not version.part and records[file].has_rows:
            return False
        return not rules.replace_by or (
            version.recipe == recipes.of(file).shaping and not version.fault
        )

    wanted = choose(records, rules, may_pass, competes).wanted
    return dict(sorted((key, v) for key, v in wanted.items() if _is_due(v, recipes.of(key.file))))


def outcome(records: Records, rules: Source, choice: Choice, now: float) -> list[FileRecord]:
    """The records that change once a choice is carried out, the newly loaded versions aside."""
    changed = []
    for file, record in records.items():
        versions = [
            new
            for v in record.versions
            if not v.closed
            and (file, v.number) not in choice.wanted
            and (new := _unwanted(record, v, records, rules, choice, now)) != v
        ]
        if versions:
            changed.append(record.with_versions(*versions))
    return changed


def group_of(version: Version, rules: Source) -> Group | None:
    """The delivery that a version competes for, if versions of different files compete."""
    if rules.select == "latest":
        return () if rules.on_change == "replace" else None
    if rules.replace_by and all(name in version.labels for name in rules.replace_by):
        return tuple(version.labels[name].casefold() for name in rules.replace_by)
    return None


def rank_of(file: str, version: Version, rules: Source) -> Rank:
    by_name = rules.select == "latest" and rules.latest_by == "name"
    return 0 if by_name else version.modified, file, version.number


def _able_versions(
    records: Records, rules: Source, able: _Able, mirror: bool
) -> dict[str, list[Version]]:
    by_file = {}
    for file, record in records.items():
        versions = [
            v
            for v in record.versions
            if not (v.closed or v.out or (mirror and _has_left(record, v, records)))
            and able(file, v)
        ]
        if versions:
            by_file[file] = versions if rules.on_change == "append" else versions[-1:]
    return by_file


def later_names(version: Version, records: Records) -> list[FileRecord]:
    """Where a version moved to, and wherever that moved on to."""
    names: dict[str, FileRecord] = {}
    while (name := version.moved_to) and name in records and name not in names:
        names[name] = records[name]
        version = records[name].versions[-1]
    return list(names.values())


def _has_arrived(version: Version, records: Records, able: Collection[str]) -> bool:
    """Whether a moved version's new name has taken over, or was taken out in its turn."""
    names = later_names(version, records)
    if any(record.file in able for record in names):
        return True
    last = names[-1].last if names else None
    return bool(last and (last.out or last.state in ("retracted", "moved")))


def _has_left(record: FileRecord, version: Version, records: Records) -> bool:
    return all(one.place == "vanished" for one in (record, *later_names(version, records)))


def _is_due(version: Version, recipe: Recipe) -> bool:
    if version.part:
        return version.tried != recipe.judging
    if version.redo:
        return True
    if version.fault:
        return version.tried != recipe.judging
    if version.state == "loaded":
        return version.loaded_recipe != recipe.shaping and version.tried != recipe.judging
    return True


def _unwanted(
    record: FileRecord, v: Version, records: Records, rules: Source, choice: Choice, now: float
) -> Version:
    ended = {"closed": True, "part": None, "redo": False}
    if v.out:
        return v.became(
            "retracted", "Retracted by hand. It stays out until it changes.", now, **ended
        )
    if choice.mirror and _has_left(record, v, records):
        return v.became("retracted", "It left the source.", now, **ended)
    if v.moved_to and (v.state == "failed" or _has_arrived(v, records, choice.able)):
        return v.became("moved", f"Moved to {v.moved_to}.", now, **ended)
    later = [one.number for one in choice.able.get(record.file, ()) if one.number > v.number]
    if later and v.state == "failed":
        return v.became("failed", v.reason, now, **ended)
    if later and rules.on_change == "replace":
        return v.became("replaced", f"Replaced by version {later[0]}.", now, **ended)
    group = group_of(v, rules)
    winner = None if group is None else choice.winners.get(group)
    if winner and winner > rank_of(record.file, v, rules):
        if v.state == "skipped" and not v.part:
            return v
        return v.became("skipped", f"{winner[1]} is newer.", now, part=None, redo=False)
    return v
