"""Logs in to an SSH server and opens its SFTP subsystem. No command runs there."""

import getpass
import logging
import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import paramiko

from fileloop_assets.errors import SourceError
from fileloop_assets.sources.host_keys import HostKeys
from fileloop_assets.sources.network import dial, within
from fileloop_assets.sources.options import Options, Server
from fileloop_assets.sources.private_keys import read_key
from fileloop_assets.sources.tree import local_path

OPTIONS = ("username", "password", "key_file", "passphrase", "agent", "known_hosts", "host_key")

_USUAL_KEYS = ("id_ed25519", "id_ecdsa", "id_rsa")
_WINDOW = 1 << 26
_PACKET = 1 << 18

# paramiko logs a traceback for each fault that it also raises.
_QUIET = logging.getLogger(f"{__name__}.paramiko")
_QUIET.setLevel(logging.CRITICAL)


class Login:
    """How to log in to one server."""

    def __init__(self, server: Server, options: Options, seconds: float) -> None:
        self._server = server
        self._seconds = seconds
        self._password = options.password()
        self._passphrase = options.text("passphrase")
        self._key_file = options.path("key_file")
        self._is_bare = not (self._key_file or self._password)
        self._agent = options.flag("agent", self._is_bare)
        self._known_hosts = options.path("known_hosts")
        self._pinned = options.text("host_key")
        if self._pinned and not re.fullmatch(r"SHA256:[A-Za-z0-9+/]{43}=?", self._pinned):
            raise options.error(
                "options.host_key", "must be a fingerprint as `ssh-keygen -l` prints it: SHA256:…"
            )
        self._keys: list[paramiko.PKey] | None = None
        self._loading = threading.Lock()

    def open(self) -> paramiko.Channel:
        """A channel to the SFTP subsystem, on a connection of its own."""
        keys = self._own_keys()
        host, port = self._server.host, self._server.port
        usual = [local_path("~/.ssh/known_hosts"), Path("/etc/ssh/ssh_known_hosts")]
        files = [self._known_hosts] if self._known_hosts else usual
        known = HostKeys(host, port, files, self._pinned)
        line = dial(host, port, self._seconds)
        transport = paramiko.Transport(line, _WINDOW, _PACKET)
        transport.set_log_channel(_QUIET.name)
        try:
            return within(self._seconds, lambda: self._negotiate(transport, known, keys))
        except BaseException as error:
            transport.close()
            line.close()
            # Left running, paramiko's handshake timer would hold up the program's exit.
            transport.packetizer.complete_handshake()
            if isinstance(error, paramiko.ssh_exception.IncompatiblePeer):
                raise SourceError(f"it offers only outdated cryptography: {error}.") from None
            if isinstance(error, paramiko.SSHException | EOFError):
                raise ConnectionError(f"the SSH handshake failed: {error}".strip(": ")) from None
            raise

    def _negotiate(
        self, transport: paramiko.Transport, known: HostKeys, keys: list[paramiko.PKey]
    ) -> paramiko.Channel:
        # The deadline of the whole login comes first, and says more than paramiko's would.
        later = self._seconds + 1
        transport.banner_timeout = transport.handshake_timeout = transport.auth_timeout = later
        transport.clear_to_send_timeout = self._seconds
        choice = transport.get_security_options()
        # GCM needs no separate MAC pass, which makes it far cheaper.
        choice.ciphers = sorted(choice.ciphers, key=lambda name: "gcm" not in name)
        choice.key_types = sorted(choice.key_types, key=lambda name: not known.is_known_kind(name))
        transport.start_client()
        known.check(transport.get_remote_server_key())
        self._authenticate(transport, keys)
        channel = transport.open_session(timeout=later)
        try:
            channel.invoke_subsystem("sftp")
        except paramiko.SSHException:
            if transport.is_active():
                raise SourceError("the server does not offer SFTP to this user.") from None
            raise
        channel.settimeout(self._seconds)
        return channel

    def _authenticate(self, transport: paramiko.Transport, keys: list[paramiko.PKey]) -> None:
        user = self._server.user or getpass.getuser()
        offered = 0
        with ExitStack() as stack:
            for key in self._offers(keys, stack):
                offered += 1
                with suppress(paramiko.AuthenticationException):
                    transport.auth_publickey(user, key)
                    break  # in, or the server wants a password as well
        if self._password and not transport.is_authenticated():
            offered += 1
            with suppress(paramiko.AuthenticationException):
                transport.auth_password(user, self._password)
        if transport.is_authenticated():
            return
        if not transport.is_active():
            raise ConnectionError("the server hung up during the login")
        if not offered:
            raise SourceError(
                "there is nothing to log in with. "
                "Set source.options.key_file or source.options.password, or start an SSH agent."
            )
        raise SourceError(
            f'the server refused the login of "{user}". '
            "Check the user name, and source.options.key_file or source.options.password."
        )

    def _offers(self, keys: list[paramiko.PKey], stack: ExitStack) -> Iterator[paramiko.PKey]:
        yield from keys
        if self._agent:
            yield from stack.enter_context(closing(paramiko.Agent())).get_keys()

    def _own_keys(self) -> list[paramiko.PKey]:
        """Read once for all connections, since unlocking a key is slow by design."""
        with self._loading:
            if self._keys is None:
                self._keys = list(self._read_keys())
            return self._keys

    def _read_keys(self) -> Iterator[paramiko.PKey]:
        if self._key_file:
            yield read_key(self._key_file, self._passphrase)
        for name in _USUAL_KEYS if self._is_bare else ():
            with suppress(SourceError):
                yield read_key(local_path(f"~/.ssh/{name}"), self._passphrase)
