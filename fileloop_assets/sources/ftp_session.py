"""One logged-in FTP or FTPS session: commands and transfers, with their faults sorted."""

import ftplib
import socket
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fileloop_assets.errors import SourceError
from fileloop_assets.sources.network import dial
from fileloop_assets.sources.options import Options, Server
from fileloop_assets.sources.spelling import encode

_BLOCK = 1 << 18


class Refused(PermissionError):
    """The server said no to one command."""

    @property
    def is_unknown_command(self) -> bool:
        return str(self).startswith(("500", "502"))

    @property
    def is_forbidden(self) -> bool:
        """One code stands for "missing" and for "not allowed", so only the words can tell."""
        return any(word in str(self).lower() for word in ("denied", "permission", "privileges"))


class Login:
    """How to log in to one server."""

    def __init__(self, server: Server, options: Options, is_secure: bool, seconds: float) -> None:
        self.server = server
        self.is_secure = is_secure
        self.seconds = seconds
        self.encoding = options.encoding()
        self.is_passive = options.flag("passive", True)
        self.ca_file = options.path("ca_file")
        self.password = options.password() or ""
        if any(mark in self.password for mark in "\r\n"):
            raise options.error("options.password", "cannot hold a line break.")


class Session:
    """ftplib is given Latin-1, which carries any bytes, so that no name can break it."""

    def __init__(self, login: Login) -> None:
        self._login = login
        self._tls = _context(login.ca_file) if login.is_secure else None
        self._ftp = ftplib.FTP(timeout=login.seconds, encoding="latin-1")
        self.features: set[str] = set()
        try:
            self._log_in()
        except BaseException:
            self.close()
            raise

    def command(self, line: str) -> str:
        with self._faults():
            return self._decoded(self._ftp.sendcmd(self._encoded(line)))

    def folder(self) -> str:
        with self._faults():
            return self._decoded(self._ftp.pwd())

    def download(self, line: str, write: Callable[[bytes], object]) -> str:
        """Run a command that sends data, and return the server's last word on it."""
        data = self._open_data(line)
        try:
            while True:
                with self._faults():
                    block = data.recv(_BLOCK)
                if not block:
                    break
                write(block)
        except (ConnectionError, TimeoutError):
            data.close()
            raise
        except Exception:
            data.close()
            # The verdict on the broken-off transfer must not be taken for the next answer.
            with self._faults(), suppress(ftplib.error_temp, ftplib.error_perm):
                self._ftp.getresp()
            raise
        return self._finish(data)

    def upload(self, line: str, content: bytes) -> None:
        with self._open_data(line) as data:
            with self._faults():
                data.sendall(content)
            self._finish(data)

    def close(self) -> None:
        if self._ftp.sock:
            with suppress(OSError):
                self._ftp.sock.setblocking(False)
                self._ftp.putcmd("QUIT")
        self._ftp.close()

    def _log_in(self) -> None:
        ftp, login = self._ftp, self._login
        self._attach(dial(login.server.host, login.server.port, login.seconds))
        ftp.set_pasv(login.is_passive)
        try:
            with self._faults():
                ftp.getresp()
            if self._tls:
                self._secure(self._tls)
            with self._faults():
                ftp.login(self._encoded(login.server.user or ""), self._encoded(login.password))
        except Refused as refusal:
            hint = "Check the user name and source.options.password"
            hint += "." if self._tls else ", or try ftps://."
            raise SourceError(f"the server refused the login ({refusal}). {hint}") from None
        for line in ("PBSZ 0", "PROT P", "TYPE I") if self._tls else ("TYPE I",):
            self.command(line)
        with suppress(Refused):
            offered = self.command("FEAT").upper().split("\n")[1:-1]
            self.features = {word for line in offered for word in line.split()[:1]}
        if "UTF8" in self.features:
            with suppress(Refused):
                self.command("OPTS UTF8 ON" if login.encoding == "utf-8" else "OPTS UTF8 OFF")

    def _secure(self, tls: ssl.SSLContext) -> None:
        try:
            self.command("AUTH TLS")
        except Refused as refusal:
            raise SourceError(f"the server does not offer TLS ({refusal}).") from None
        assert self._ftp.sock
        with self._faults():
            self._attach(tls.wrap_socket(self._ftp.sock, server_hostname=self._login.server.host))

    def _attach(self, line: socket.socket) -> None:
        self._ftp.sock, self._ftp.af = line, line.family
        self._ftp.file = line.makefile("r", encoding="latin-1")

    def _open_data(self, line: str) -> socket.socket:
        with self._faults():
            data = self._ftp.transfercmd(self._encoded(line))
            if self._tls and isinstance(control := self._ftp.sock, ssl.SSLSocket):
                data.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                # Most servers insist on the control connection's TLS session, as proof of who asks.
                return self._tls.wrap_socket(
                    data, server_hostname=control.server_hostname, session=control.session
                )
            return data

    def _finish(self, data: socket.socket) -> str:
        if isinstance(data, ssl.SSLSocket):
            with suppress(OSError):  # not every server says goodbye
                data.unwrap()
        data.close()
        with self._faults():
            return self._ftp.voidresp()

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except ssl.SSLCertVerificationError as error:
            raise SourceError(
                f"its certificate is not trusted: {error.verify_message.rstrip('.')}. Use the host "
                "name that it was made for, and set source.options.ca_file if it is self-made."
            ) from None
        except (ftplib.error_perm, ftplib.error_temp) as error:
            reply = self._decoded(str(error)).rstrip(".")
            # 450 is about one file, such as one that is locked.
            is_refusal = reply.startswith(("5", "450"))
            raise (Refused if is_refusal else ConnectionError)(reply) from None
        except TimeoutError:
            raise
        except (ftplib.Error, EOFError, OSError) as error:
            raise ConnectionError(f"the connection was lost: {error}".strip(": ")) from None

    def _encoded(self, text: str) -> str:
        if "\r" in text or "\n" in text:
            raise ftplib.error_perm("553 FTP cannot carry a name with a line break")
        try:
            return encode(text, self._login.encoding).decode("latin-1")
        except OSError as error:
            raise ftplib.error_perm(f"553 {error}") from None

    def _decoded(self, text: str) -> str:
        return text.encode("latin-1", "replace").decode(self._login.encoding, "surrogateescape")


def _context(ca_file: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except ssl.SSLError:
        raise SourceError(f"source.options.ca_file: {ca_file} holds no PEM certificate.") from None
    except OSError as error:
        raise SourceError(f"source.options.ca_file: {ca_file}: {error.strerror}.") from None
