"""Decides whether an SSH server is the one that the user means."""

import base64
import hmac
import re
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from paramiko import PKey

from fileloop_assets.errors import SourceError


class _Line(NamedTuple):
    file: Path
    marker: str
    kind: str
    key: str


class HostKeys:
    """What known_hosts files, or a pinned fingerprint, say of one server."""

    def __init__(self, host: str, port: int, files: list[Path], pinned: str | None) -> None:
        self._host, self._port, self._files, self._pinned = host, port, files, pinned
        self._name = host if port == 22 else f"[{host}]:{port}"
        self._lines = [line for file in files for line in _lines(file, self._name)]

    def is_known_kind(self, algorithm: str) -> bool:
        """A server has a key of each kind, and must be asked for one that can be checked."""
        kind = "ssh-rsa" if algorithm.startswith("rsa-") else algorithm
        return any(line.kind == kind and not line.marker for line in self._lines)

    def check(self, key: PKey) -> None:
        shown = f"{key.get_name()} {key.fingerprint}"
        same = [line for line in self._lines if line.key == key.get_base64()]
        if revoked := [line for line in same if line.marker == "@revoked"]:
            raise SourceError(f"its host key ({shown}) is revoked in {revoked[0].file}.")
        if self._pinned:
            if key.fingerprint != self._pinned.rstrip("="):
                raise SourceError(
                    f"its host key ({shown}) is not the one in source.options.host_key. "
                    "Someone may be posing as the server; ask its owner before you change that."
                )
        elif not any(not line.marker for line in same):
            raise SourceError(self._refusal(key.get_name(), shown))

    def _refusal(self, kind: str, shown: str) -> str:
        if known := [line for line in self._lines if not line.marker]:
            return (
                f"its host key has changed, to {shown}. Someone may be posing as the server.\n"
                "If its owner confirms the new key, forget the old one with:\n"
                f"  ssh-keygen -R {_quoted(self._name)} -f {_quoted(known[0].file)}"
            )
        file = self._files[0]
        prepare = "" if file.parent.is_dir() else f"mkdir {_quoted(file.parent)} && "
        return (
            f"its host key ({shown}) is not in {file}.\n"
            "If its owner confirms that fingerprint, set source.options.host_key to it, or run:\n"
            f"  {prepare}ssh-keyscan -t {kind} -p {self._port} {_quoted(self._host)} "
            f">> {_quoted(file)}"
        )


def _lines(file: Path, name: str) -> Iterator[_Line]:
    # paramiko's own reader knows neither patterns nor markers, and stops at one bad line.
    try:
        text = file.read_text(encoding="utf-8-sig", errors="replace")
    except FileNotFoundError:
        return
    except OSError as error:
        raise SourceError(f"{file} cannot be read: {error.strerror}.") from None
    for line in text.splitlines():
        words = line.split()
        marker = words.pop(0) if words and words[0].startswith("@") else ""
        if len(words) >= 3 and not words[0].startswith("#") and _covers(words[0], name):
            yield _Line(file, marker, words[1], words[2])


def _covers(hosts: str, name: str) -> bool:
    if hosts.startswith("|1|"):
        try:
            salt, digest = map(base64.b64decode, hosts[3:].split("|"))
        except ValueError:
            return False
        return hmac.digest(salt, name.encode(), "sha1") == digest
    hits = [one for one in hosts.split(",") if _fits(one.removeprefix("!"), name)]
    return bool(hits) and not any(one.startswith("!") for one in hits)


def _fits(pattern: str, name: str) -> bool:
    rule = re.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".")
    return re.fullmatch(rule, name, re.IGNORECASE) is not None


def _quoted(word: str | Path) -> str:
    return f'"{word}"' if sys.platform == "win32" else shlex.quote(str(word))
