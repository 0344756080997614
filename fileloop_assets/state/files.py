"""What the ledger knows of a file and its versions. These fields are the stored format."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

VersionState = Literal["waiting", "loaded", "failed", "skipped", "retracted", "replaced", "moved"]
FileState = Literal["loaded", "failed", "waiting", "skipped", "retracted"]
Place = Literal["source", "vanished", "archived", "deleted", "quarantined"]


@dataclass(frozen=True, slots=True)
class Version:
    """One arrival of some bytes under a name. Times are seconds since 1970."""

    number: int
    hash: str
    size: int
    modified: float
    seen_at: float
    state: VersionState = "waiting"
    """It is "loaded" exactly when the version has rows in the table."""
    reason: str | None = None
    since: float = 0
    """When it came into its state."""
    closed: bool = False
    """A closed version never holds rows again; its bytes can only come back as a new version."""
    pruned: bool = False
    """Its bytes were pruned, or found to be gone."""

    figures: dict[str, str] = field(default_factory=dict)
    """What its control file promises."""
    restored_from: int | None = None
    moved_to: str | None = None
    out: bool = False
    """The user retracted it."""
    redo: bool = False
    """The user asked for it to be shaped and loaded again."""

    recipe: str = ""
    """The fingerprint of the shaping settings when it was last shaped."""
    tried: str = ""
    """The fingerprint of all the settings that could have refused it then."""
    fault: str | None = None
    readable: bool = True
    labels: dict[str, str] = field(default_factory=dict)
    part: str | None = None
    """Where its shaped rows wait to be published."""

    loaded_recipe: str = ""
    loaded_at: float | None = None
    rows: int | None = None

    def again(self, number: int) -> "Version":
        """These bytes as a new version, yet to be loaded."""
        return Version(
            *(number, self.hash, self.size, self.modified, time.time()),
            figures=self.figures,
            restored_from=self.restored_from,
            recipe=self.recipe,
            redo=True,
        )

    def became(self, state: VersionState, reason: str | None, now: float, **changes: Any) -> Self:
        since = self.since if state == self.state else now
        return replace(self, state=state, reason=reason, since=since, **changes)


@dataclass(frozen=True, slots=True)
class Hold:
    """Why the bytes that the source has now are not being fetched."""

    state: FileState
    reason: str
    passing: bool = False
    """The fetch itself failed, and is tried again."""
    basis: str | None = None
    """Or it stands for as long as these stamps and settings do."""


@dataclass(frozen=True, slots=True)
class FileRecord:
    """One name below the source."""

    file: str
    size: int
    modified: float
    seen_at: float
    """When the listing first showed the stamps in `seen`."""
    seen: tuple[str, str] = ("", "")
    """The stamps of the file and of its companion, as last listed."""
    fetched: tuple[str, str] = ("", "")
    """The same, as last fetched."""
    dismissed: str | None = None
    """The stamp at which the user retracted it."""
    hold: Hold | None = None
    place: Place = "source"
    versions: tuple[Version, ...] = ()

    published: bool = False
    """Whether `<table>_files` has all of the above."""
    reported: str = ""
    """What Dagster was last told."""
    notified: str = ""
    """What the webhook was last told."""

    @property
    def last(self) -> Version | None:
        return self.versions[-1] if self.versions else None

    @property
    def source_version(self) -> Version | None:
        """The version whose bytes the source had last."""
        return next((v for v in reversed(self.versions) if v.restored_from is None), None)

    @property
    def has_rows(self) -> bool:
        return any(v.state == "loaded" for v in self.versions)

    def version(self, number: int) -> Version:
        return next(v for v in reversed(self.versions) if v.number == number)

    def with_versions(self, *changed: Version) -> Self:
        """A copy with those versions put in place of their numbers, or added."""
        versions = {v.number: v for v in (*self.versions, *changed)}
        return replace(self, versions=tuple(versions[number] for number in sorted(versions)))


@dataclass(frozen=True, slots=True)
class PipelineRecord:
    """What the ledger knows of a pipeline as a whole."""

    token: str | None = None
    """The token of the target's commit that the file records agree with."""
    columns: Mapping[str, str] = field(default_factory=dict)
    miscounted: tuple[str, ...] = ()
    """The files whose rows did not reconcile when they were last counted."""
    late: bool = False
    """Whether Dagster was last told that files are overdue."""
