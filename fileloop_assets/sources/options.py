"""Reads `source.url` and `source.options`, whose values arrive from YAML as text."""

import codecs
import difflib
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from fileloop_assets.errors import SettingsError
from fileloop_assets.settings.model import Pipeline

_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Server(NamedTuple):
    """The parts of an sftp://, ftp:// or ftps:// URL that are no secret."""

    host: str
    port: int
    user: str | None
    root: str
    """Absolute, or relative to the folder that the login starts in."""
    address: str


class Options:
    """One pipeline's source settings, with errors that give the key's path."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._values = pipeline.source.options

    def error(self, key: str, problem: str) -> SettingsError:
        return SettingsError(f"pipelines.{self._pipeline.name}.source.{key}: {problem}")

    def allow(self, known: Collection[str], kind: str) -> None:
        """Refuse any other option."""
        for key in self._values:
            if key not in known:
                hint = nearest(key, known) if known else "It takes none."
                raise self.error(f"options.{key}", f"is not an option of {kind}. {hint}")

    def text(self, key: str) -> str | None:
        value = self._values.get(key)
        if isinstance(value, dict | list):
            raise self.error(
                f"options.{key}", 'must be text; put it in quotes if it starts with "{" or "[".'
            )
        return None if value is None else str(value)

    def flag(self, key: str, default: bool) -> bool:
        if (text := self.text(key)) is None:
            return default
        if text.lower() not in _FLAGS:
            raise self.error(f"options.{key}", "must be true or false.")
        return _FLAGS[text.lower()]

    def encoding(self) -> str:
        """How the server writes file names."""
        name = self.text("encoding") or "utf-8"
        with suppress(LookupError):
            if "/a.".encode(name) == b"/a.":
                return codecs.lookup(name).name
        raise self.error("options.encoding", "is not an encoding of names; try gbk or cp1252.")

    def path(self, key: str) -> Path | None:
        text = self.text(key)
        return None if text is None else self.placed(text, f"options.{key}")

    def placed(self, text: str, key: str) -> Path:
        """A path as typed, with `~` expanded, starting at the folder of the settings."""
        try:
            return self._pipeline.folder.absolute() / Path(text).expanduser()
        except RuntimeError:
            raise self.error(key, 'starts with "~", but no such home folder is known.') from None

    def server(self, default_port: int) -> Server:
        scheme, login, rest = self._split()
        where, slash, path = rest.partition("/")
        try:
            parts = urlsplit(f"//{where}")
            host, port = parts.hostname, parts.port or default_port
            (host or "").encode("idna")
        except ValueError:
            host, port = None, default_port
        if not host or parts.netloc != where:
            raise self.error(
                "url",
                f"must look like {scheme}://user@host:{default_port}/folder. "
                "A password is best set in source.options.password.",
            )
        typed_user = login.partition(":")[0]
        user = self.text("username") or unquote(typed_user) or None
        root = unquote(slash + path, errors="surrogateescape")
        if any(mark in root + (user or "") for mark in "\r\n\0"):
            raise self.error("url", "cannot hold a line break.")
        if root in ("", "/~") or root.startswith("/~/"):
            root = root[3:] or "."
        address = f"{scheme}://{typed_user}{'@' if typed_user else ''}{rest.rstrip('/')}"
        return Server(host, port, user, root, address)

    def password(self) -> str | None:
        return self.text("password") or unquote(self._split()[1].partition(":")[2]) or None

    def _split(self) -> tuple[str, str, str]:
        """Scheme, login and the rest. A password may hold "@", or "/", as typed."""
        scheme, _, rest = self._pipeline.source.url.partition("://")
        first, _, path = rest.partition("/")
        if "@" not in path or ":" not in first:
            login = first.rpartition("@")[0]
        elif re.fullmatch(r"[^@\[:]+:(?!\d+$)[^@]*", first) and path.count("@") == 1:
            login = rest.partition("@")[0]
        else:
            # A wrong guess would show the password, or send it to another host.
            raise self.error(
                "url",
                'can be read in two ways. Write "@" in a folder\'s name as %40, '
                "and put a password in source.options.password.",
            )
        rest = rest.removeprefix(f"{login}@")
        return scheme.lower(), login, rest


def nearest(word: str, known: Collection[str]) -> str:
    """A sentence that offers the closest of the known words, or else all of them."""
    near = difflib.get_close_matches(word.lower(), known, n=1, cutoff=0.6)
    return f'Did you mean "{near[0]}"?' if near else f"You can use: {', '.join(sorted(known))}."
