"""What the names in a listing say: a date in each, a companion beside each, notes among them."""

import re
from collections.abc import Collection, Sequence
from datetime import date
from typing import NamedTuple

from fileloop_assets.loop.listing import companion_of
from fileloop_assets.loop.propose.text import Setting
from fileloop_assets.settings.patterns import matches

_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0?[1-9]|1[0-2])", r"(?:0?[1-9]|[12]\d|3[01])"
_MM, _DD = r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_MARKERS = ("ctrl", "ctl", "ok", "done", "ready", "rdy", "flag", "flg", "trg", "chk")
_CHECKSUMS = {"md5": r"\b[0-9a-fA-F]{32}\b", "sha256": r"\b[0-9a-fA-F]{64}\b"}
_TEMPLATES = (
    *(f"{{{base}}}.{ending}" for ending in (*_MARKERS, *_CHECKSUMS) for base in ("stem", "name")),
    "_SUCCESS",
)
_PROSE = ("readme*.txt", "read me*.txt", "license.txt", "licence.txt", "requirements.txt")


class _Period(NamedTuple):
    column: str
    pattern: str
    valid: str
    as_text: bool = True
    """Left to itself, 2026.10 would be the number 2026.1, and 03-04-2026 would be refused."""


_PERIODS = (
    _Period("date", r"\d{4}-\d{2}-\d{2}", f"{_YEAR}-{_MM}-{_DD}", as_text=False),
    _Period("date", r"\d{4}[-_.]\d{1,2}[-_.]\d{1,2}", f"{_YEAR}.{_MONTH}.{_DAY}"),
    _Period("date", r"\d{4}年\d{1,2}月\d{1,2}日", f"{_YEAR}.{_MONTH}.{_DAY}.", as_text=False),
    _Period("date", r"\d{1,2}[-_.]\d{1,2}[-_.]\d{4}", f"{_DAY}.{_DAY}.{_YEAR}"),
    _Period("date", r"\d{8}", _YEAR + _MM + _DD),
    _Period("month", r"\d{4}-\d{2}", f"{_YEAR}-{_MM}", as_text=False),
    _Period("month", r"\d{4}[-_./]\d{2}", f"{_YEAR}.{_MM}"),
    _Period("month", r"\d{4}年\d{1,2}月", f"{_YEAR}.{_MONTH}."),
    _Period("month", r"\d{6}", _YEAR + _MM),
    _Period("quarter", r"\d{4}[-_ ]?[Qq][1-4]", f"{_YEAR}.+"),
    _Period("week", r"\d{4}[-_ ]?[Ww]\d{2}", f"{_YEAR}.+"),
    _Period("year", r"\d{4}", _YEAR, as_text=False),
)


def date_settings(files: Sequence[str], taken: Collection[str]) -> list[Setting]:
    """`from_path`, if every file's name, or else every path, holds a date in one spelling."""
    in_folders = any("/" in file for file in files)
    for end in ("[^/]*$", "") if in_folders else ("",):
        for period in _PERIODS:
            column = f"file_{period.column}" if period.column in taken else period.column
            group = f"(?P<{column}>{period.pattern})"
            exact = rf"(?<!\d){group}(?!\d){end}"
            found = _found(exact, files)
            if column in taken or not all(_is_valid(text, period) for text in found):
                continue
            pattern = group + end if _found(group + end, files) == found else exact
            settings = [Setting("columns.from_path", pattern, "a column from each file's path")]
            if period.as_text:
                settings.append(Setting("columns.types", {column: "text"}, "as the path spells it"))
            return settings
    return []


def _found(pattern: str, files: Sequence[str]) -> list[str]:
    return [found[1] if (found := re.search(pattern, file)) else "" for file in files]


def _is_valid(text: str, period: _Period) -> bool:
    if not re.fullmatch(period.valid, text):
        return False
    return period.column != "year" or int(text) <= date.today().year + 1


def control_settings(
    files: Sequence[str], others: Collection[str]
) -> tuple[list[Setting], list[str]]:
    """`control_file`: settled if every file has a companion, and left open if only some have."""
    present = {other.casefold() for other in others}
    if not files or not present:
        return [], []
    served = {
        template: sum(companion_of(file, template).casefold() in present for file in files)
        for template in _TEMPLATES
    }
    template = max(served, key=served.__getitem__)
    if not served[template]:
        return [], []
    every = served[template] == len(files)
    settings = [Setting("source.control_file", template, "a file waits for its companion", every)]
    if (ending := template.rpartition(".")[2]) in _CHECKSUMS:
        patterns = {ending: _CHECKSUMS[ending]}
        settings.append(Setting("source.control_patterns", patterns, settled=every))
    note = (
        f"Only {served[template]:,} of {len(files):,} files have a companion named {template}. "
        "Set source.control_file to make the others wait for theirs."
    )
    return settings, [] if every else [note]


def prose_globs(files: Sequence[str]) -> list[str]:
    """Globs for the text files that are there to be read by people."""
    return [glob for glob in _PROSE if any(matches(file, (glob,)) for file in files)]
