"""The answer to "is this file loaded, and if not, why?", from its record."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, get_args

from fileloop_assets.state.files import FileRecord, FileState, VersionState

_FILE_STATES: dict[VersionState, FileState] = {
    "waiting": "waiting",
    "loaded": "loaded",
    "failed": "failed",
    "skipped": "skipped",
    "retracted": "retracted",
    "replaced": "skipped",
    "moved": "skipped",
}
_DISMISSED = "Its failed version was dismissed. Retract it again to take the earlier rows out."


class Verdict(NamedTuple):
    state: FileState
    rows: int
    """The rows that the table has from this file, whatever became of its last version."""
    reason: str | None


def verdict(record: FileRecord) -> Verdict:
    held = [v.rows or 0 for v in record.versions if v.state == "loaded"]
    state, reason = _state(record, bool(held))
    rows = sum(held)
    if rows and state in ("failed", "waiting"):
        reason = f"{reason} The rows loaded earlier stay in the table."
    return Verdict(state, rows, reason)


def mark(record: FileRecord) -> str:
    """Changes whenever there is something new to say of a file; empty while it is on its way."""
    last, hold = record.last, record.hold
    if hold:
        return f"{hold.state} {record.seen[0]}"
    if last is None or (last.state == "waiting" and not last.part):
        return ""
    state = "failed" if last.fault and not last.closed else last.state
    if state == "failed":
        return f"failed {last.number} {last.tried} {last.figures}"
    return f"{'loaded' if state == 'waiting' else state} {last.number} {last.recipe}"


def _state(record: FileRecord, has_rows: bool) -> tuple[FileState, str | None]:
    last = record.last
    if record.hold and has_rows and record.hold.state == "retracted":
        return "loaded", _DISMISSED
    if record.hold:
        return record.hold.state, record.hold.reason
    if record.place == "source" and (last is None or record.seen != record.fetched):
        news = "It has changed" if last else "It has arrived"
        return "waiting", f"{news}, and the next run fetches it once it has settled."
    if last is None:
        return "skipped", "It left the source before it was fetched."
    if last.state == "loaded":
        return ("failed" if last.fault else "loaded"), last.reason
    if last.state == "waiting":
        return "waiting", last.reason or "It is fetched, and the next run loads it."
    if has_rows and last.state in ("skipped", "moved"):
        return "loaded", f"Version {last.number} is not loaded. {last.reason}"
    if has_rows and last.state == "retracted":
        return "loaded", _DISMISSED
    if last.state == "failed" and record.place == "quarantined":
        return (
            "failed",
            f"{last.reason} It is in quarantine: send it again, or use `fileloop retract`.",
        )
    return _FILE_STATES[last.state], last.reason


def tally(records: Iterable[FileRecord]) -> str:
    """How many files are in each state, in words."""
    counts = Counter(verdict(record).state for record in records)
    states = [state for state in get_args(FileState) if counts[state]]
    return ", ".join(f"{counts[state]:,} {state}" for state in states) or "none"
