"""A folder on an FTP or FTPS server."""

import io
import posixpath
import re
from contextlib import suppress

from fileloop_assets.settings.model import Pipeline
from fileloop_assets.sources import ftp_listing
from fileloop_assets.sources.connection import Facts, Place, Receiver
from fileloop_assets.sources.ftp_listing import Listed
from fileloop_assets.sources.ftp_session import Login, Refused, Session
from fileloop_assets.sources.options import Options

_OPTIONS = ("username", "password", "encoding", "passive")
_MOST_LINKS = 16
_NOWHERE = "unknown"
"""Where a link leads when the server does not say: outside every root."""

Links = dict[str, dict[str, Listed]]
"""The links in each folder, by name, as last listed."""


def place(pipeline: Pipeline) -> Place:
    options = Options(pipeline)
    is_secure = pipeline.source.url.lower().startswith("ftps:")
    if is_secure:
        options.allow((*_OPTIONS, "ca_file"), "an FTPS source")
    else:
        options.allow(_OPTIONS, "a plain FTP source")
    server = options.server(21)
    login = Login(server, options, is_secure, pipeline.source.timeout_seconds)
    links: Links = {}
    return Place(server.root, server.address, lambda: Ftp(login, links), forbidden="\r\n")


class Ftp:
    """A `Connection` over FTP."""

    def __init__(self, login: Login, links: Links) -> None:
        self._session = Session(login)
        self._encoding = login.encoding
        self._links = links
        self._has_mlsd = "MLST" in self._session.features
        self._has_times = True
        try:
            self._home = self._session.folder()
        except BaseException:
            self.close()
            raise
        self._root = self._whole(login.server.root)

    def scan(self, folder: str) -> list[tuple[str, Facts]]:
        if folder == self._root:
            self._links.clear()
        found = {one.name: one.facts for one in self._list(folder)}
        if not self._has_mlsd:
            # LIST gives minutes at best, which would hide a correction of the same size.
            for name, facts in found.items():
                if facts.kind == "file":
                    found[name] = self._timed(posixpath.join(folder, name), facts.size) or facts
        return list(found.items())

    def look(self, path: str) -> Facts:
        if path == _NOWHERE:
            raise FileNotFoundError
        if link := self._link(path):
            return link.facts
        if path != self._root and (facts := self._ask_about(path)):
            return facts
        try:
            self._enter(path)
        except FileNotFoundError:
            if path == self._root and (facts := self._ask_about(path)):
                return facts
            raise
        return Facts("folder")

    def resolve(self, path: str) -> str:
        """FTP has no command for this, so the links that listings showed are followed here."""
        path = self._whole(path)
        for _ in range(_MOST_LINKS):
            steps = path.split("/")
            for count in range(2, len(steps) + 1):
                if link := self._link("/".join(steps[:count])):
                    if not link.target:
                        return _NOWHERE
                    parent = "/".join(steps[: count - 1]) + "/"
                    path = posixpath.normpath(posixpath.join(parent, link.target, *steps[count:]))
                    break
            else:
                return path
        raise OSError("too many levels of links")

    def read(self, path: str, receiver: Receiver) -> None:
        receiver.admit(real := self.resolve(path))
        self._session.download(f"RETR {real}", receiver.write)
        receiver.compare(self.look(real))

    def write(self, path: str, data: bytes) -> None:
        self._session.upload(f"STOR {path}", data)

    def make_folder(self, path: str) -> None:
        self._session.command(f"MKD {path}")

    def rename(self, old: str, new: str) -> None:
        self._session.command(f"RNFR {old}")
        self._session.command(f"RNTO {new}")
        if link := self._forget_link(old):
            self._links.get(posixpath.dirname(new), {})[posixpath.basename(new)] = link

    def remove(self, path: str) -> None:
        self._session.command(f"DELE {path}")
        self._forget_link(path)

    def close(self) -> None:
        self._session.close()

    def _whole(self, path: str) -> str:
        return "/" + posixpath.normpath(posixpath.join(self._home, path)).lstrip("/")

    def _enter(self, folder: str) -> None:
        try:
            self._session.command(f"CWD {folder}")
        except Refused as refusal:
            if refusal.is_forbidden:
                raise
            raise FileNotFoundError(str(refusal)) from None

    def _list(self, folder: str) -> list[Listed]:
        # A folder's name as an argument could be read as a pattern, or as options.
        self._enter(folder)
        if self._has_mlsd:
            found = ftp_listing.from_mlsd(self._text("MLSD"))
            # Many servers show a link in MLSD as the thing that it points to.
            with suppress(Refused):
                found += ftp_listing.unusual_in(self._plain_list())
        else:
            found = ftp_listing.from_list(self._plain_list())
        self._links[folder] = _links_among(found)
        return found

    def _plain_list(self) -> str:
        """With dot files if the server will, since a control file may be one."""
        with suppress(Refused):
            if text := self._text("LIST -a"):
                return text
        return self._text("LIST")

    def _text(self, command: str) -> str:
        listing = io.BytesIO()
        try:
            verdict = self._session.download(command, listing.write)
        except Refused as refusal:
            if "no files" in str(refusal).lower():  # how some servers say "empty"
                return ""
            raise
        if "failed to open" in verdict.lower():  # vsftpd calls this a success
            raise PermissionError(verdict)
        if listing.getvalue()[-1:] not in (b"", b"\n"):
            raise ConnectionError("a listing was cut off")
        return listing.getvalue().decode(self._encoding, "surrogateescape")

    def _link(self, path: str) -> Listed | None:
        """Only links below the root matter, and folders above it may be closed to us."""
        if path == self._root or not path.startswith(self._root.rstrip("/") + "/"):
            return None
        folder, name = posixpath.split(path)
        known = self._links.get(folder)
        return (_links_among(self._list(folder)) if known is None else known).get(name)

    def _forget_link(self, path: str) -> Listed | None:
        folder, name = posixpath.split(path)
        return self._links.get(folder, {}).pop(name, None)

    def _ask_about(self, path: str) -> Facts | None:
        """What the server says of a name, by the cheapest way that agrees with `scan`."""
        try:
            if self._has_mlsd:
                reply = self._session.command(f"MLST {path}")
                facts = re.search(r"\n(?:250-)? *((?:[^=; ]+=[^;]*;)+)", reply)
                return ftp_listing.mlst_facts(facts[1]) if facts else None
            size = self._session.command(f"SIZE {path}")[4:].strip()
            if size.isdecimal() and (timed := self._timed(path, int(size))):
                return timed
        except Refused as refusal:
            if not (refusal.is_unknown_command or refusal.is_forbidden):
                return None
        folder, name = posixpath.split(path)
        for one in reversed(self._list(folder)):
            if one.name == name:
                is_rough = one.facts.kind == "file" and not self._has_mlsd
                return (is_rough and self._timed(path, one.facts.size)) or one.facts
        return None

    def _timed(self, path: str, size: int) -> Facts | None:
        try:
            if self._has_times:
                return ftp_listing.exact(size, self._session.command(f"MDTM {path}")[4:].strip())
        except Refused as refusal:
            self._has_times = not refusal.is_unknown_command
        return None


def _links_among(found: list[Listed]) -> dict[str, Listed]:
    return {one.name: one for one in found if one.facts.kind == "link"}
