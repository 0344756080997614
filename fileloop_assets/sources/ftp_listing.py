"""Reads the lines of FTP listings: MLSD, and LIST as Unix and Windows servers write it."""

import re
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from fileloop_assets.sources.connection import Facts, Kind

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_KINDS: dict[str, Kind] = {"-": "file", "d": "folder", "l": "link"}
_MLSD_KINDS: dict[str, Kind] = {"file": "file", "dir": "folder", "cdir": "folder", "pdir": "folder"}
_MLSD = re.compile(r"((?:[^=; ]+=[^;]*;)+) (.+)", re.DOTALL)
# English months go first: under the looser rule, an owner named "ftp" could pass for a month.
_UNIX = [
    re.compile(
        rf"(?P<kind>[-a-z])[-a-z]{{9}}.*?\s(?P<size>\d+)\s+(?P<when>{when}) (?P<name>.+)",
        re.IGNORECASE | re.DOTALL,
    )
    for when in (
        rf"(?:{'|'.join(_MONTHS)})\s+\d\d?\s+(?:\d\d?:\d\d|\d{{4}})|\d{{4}}-\d\d-\d\d \d\d:\d\d",
        r"(?:\d\d?月|[^\W\d]{3,5}\.?)\s+\d\d?\s+(?:\d\d?:\d\d|\d{4})",
    )
]
_WINDOWS = re.compile(
    r"(?P<when>\d\d-\d\d-\d{2,4}\s+\d\d:\d\d(?:[AP]M)?)\s+"
    r"(?:<(?P<kind>[A-Z]+)>\s+|(?P<size>[\d,]+) )(?P<name>.+)",
    re.DOTALL,
)
_WINDOWS_KINDS: dict[str | None, Kind] = {None: "file", "DIR": "folder"}
_TIMES = (
    "%m-%d-%y %I:%M%p",
    "%m-%d-%Y %I:%M%p",
    "%m-%d-%y %H:%M",
    "%m-%d-%Y %H:%M",
    "%Y-%m-%d %H:%M",
    "%m %d %Y",
    "%m %d %H:%M %Y",
)


class Listed(NamedTuple):
    name: str
    facts: Facts
    target: str = ""
    """Where a link points, if the server says."""


def lines(text: str) -> list[str]:
    """The protocol ends lines with CRLF, so a lone LF is part of a name. Some servers use LF."""
    return [line for line in text.split("\r\n" if text.endswith("\r\n") else "\n") if line]


def from_mlsd(text: str) -> list[Listed]:
    found: list[Listed] = []
    for line in lines(text):
        if parts := _MLSD.fullmatch(line):
            is_dots = re.search(r"(^|;)type=[cp]dir;", parts[1], re.IGNORECASE)
            found.append(Listed("." if is_dots else parts[2], mlst_facts(parts[1])))
        elif found:
            # The rest of a name that holds a line break.
            found[-1] = found[-1]._replace(name=f"{found[-1].name}\r\n{line}")
        else:
            raise _not_understood(line)
    return found


def mlst_facts(text: str) -> Facts:
    pairs = (fact.partition("=") for fact in text.strip().split(";"))
    facts = {key.lower(): value for key, _, value in pairs}
    kind = facts.get("type", "").lower()
    if re.match(r"os\.unix=s(ym)?link", kind):
        return Facts("link")
    size = int(facts["size"]) if facts.get("size", "").isdecimal() else 0
    timed = exact(size, facts.get("modify", ""))
    stamp = f"{timed.stamp}:{facts.get('unique', '')}"
    return Facts(_MLSD_KINDS.get(kind, "other"), size, timed.modified, stamp)


def exact(size: int, when: str) -> Facts:
    """A file's facts from a time as MDTM and MLSD give it: 20260131235959, in UTC."""
    try:
        modified = datetime.fromisoformat(f"{when[:8]}T{when[8:]}Z").timestamp()
    except ValueError:
        modified = 0
    return Facts("file", size, modified, f"{size}:{when}")


def from_list(text: str) -> list[Listed]:
    """A line that is not understood is an error, since it may be a file."""
    wanted = (line for line in lines(text) if not re.fullmatch(r"\w+:? \d+\S*", line))  # "total 8"
    return [_list_line(line) for line in wanted]


def unusual_in(text: str) -> list[Listed]:
    """Only the links, pipes and sockets of a LIST, whatever its other lines look like."""
    wanted = re.compile(r"[lps][-a-zA-Z]{9}|[-\d]+\s+\S+\s+<(JUNCTION|SYMLINKD?)>")
    found = [_list_line(line) for line in lines(text) if wanted.match(line)]
    # With two arrows in a line, either may end the name.
    doubtful = [
        Listed(f"{one.name} -> {one.target[: arrow.start()]}", one.facts)
        for one in found
        for arrow in re.finditer("(?= -> )", one.target)
    ]
    return found + doubtful


def _list_line(line: str) -> Listed:
    if parts := _WINDOWS.fullmatch(line):
        kind = _WINDOWS_KINDS.get(parts["kind"], "link")
    elif parts := _UNIX[0].fullmatch(line) or _UNIX[1].fullmatch(line):
        kind = _KINDS.get(parts["kind"], "other")
    else:
        raise _not_understood(line)
    name, target = parts["name"], ""
    if kind == "link":
        name, _, target = re.sub(r" \[(.:.*)\]$", r" -> ", name).partition(" -> ")
    size, when = int((parts["size"] or "0").replace(",", "")), " ".join(parts["when"].split())
    return Listed(name, Facts(kind, size, _rough_time(when), f"{size}:{when}"), target)


def _rough_time(when: str) -> float:
    """LIST gives no seconds and no zone, and for recent files no year."""
    month, _, rest = when.partition(" ")
    if month.lower() in _MONTHS:
        when = f"{_MONTHS.index(month.lower()) + 1} {rest}"
    when = when.replace("月", "")
    soon = datetime.now(UTC) + timedelta(days=2)
    if re.fullmatch(r"\d+ \d+ \d+:\d+", when):
        is_past = tuple(map(int, when.split()[:2])) <= (soon.month, soon.day)
        when += f" {soon.year if is_past else soon.year - 1}"
    for pattern in _TIMES:
        try:
            return datetime.strptime(when, pattern).replace(tzinfo=UTC).timestamp()
        except ValueError:
            continue
    return 0


def _not_understood(line: str) -> OSError:
    return OSError(f"the server's listing has a line of an unknown form: {line[:120]!r}")
