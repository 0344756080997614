"""pyftpdlib on loopback, plain or with explicit TLS."""

import errno
import ipaddress
import logging
import os
import secrets
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.filesystems import AbstractedFS
from pyftpdlib.handlers import FTPHandler, TLS_FTPHandler
from pyftpdlib.handlers.ftp.producers import BufferedIteratorProducer
from pyftpdlib.ioloop import IOLoop
from pyftpdlib.servers import FTPServer

# With no handler, pyftpdlib adds one that prints every command.
logging.getLogger("pyftpdlib").addHandler(logging.NullHandler())
logging.getLogger("pyftpdlib").propagate = False


@dataclass(frozen=True)
class FtpServer:
    url: str
    options: dict
    root: Path
    port: int
    commands: list
    """Every command received, as (verb, argument)."""
    handler: type
    """This server's own pyftpdlib handler class, for a test to change."""


class Files(AbstractedFS):
    def chdir(self, path):
        """pyftpdlib's own would change the working folder of the tests."""
        if not Path(path).is_dir():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
        self.cwd = self.fs2ftp(path)


def make_certificate(folder, address="127.0.0.1"):
    """Write a self-signed certificate and its key, and return their paths."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "fileloop tests")])
    now, day = datetime.now(UTC), timedelta(days=1)
    hosts = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))])
    certificate = (
        x509.CertificateBuilder(
            name, name, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        .add_extension(hosts, critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    paths = folder / "certificate.pem", folder / "key.pem"
    paths[0].write_bytes(certificate.public_bytes(pem))
    paths[1].write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    return paths


@contextmanager
def ftp_server(folder, tls=False, without=(), encoding="utf-8", certified="127.0.0.1"):
    """Serve `folder/home/in`, lacking the commands in `without`, such as ("MLSD", "MLST")."""
    folder = Path(folder).resolve()
    (root := folder / "home" / "in").mkdir(parents=True, exist_ok=True)
    options, commands = {"password": f"pw-{secrets.token_hex(8)}"}, []
    base = TLS_FTPHandler if tls else FTPHandler

    class Handler(base):
        authorizer = DummyAuthorizer()
        abstracted_fs = Files
        auth_failed_timeout = 0.001
        unicode_errors = "surrogateescape"

        def pre_process_command(self, line, cmd, arg):
            commands.append((cmd, arg))
            super().pre_process_command(line, cmd, arg)

        def push(self, data):
            """pyftpdlib's own cannot repeat a name that is not valid in its encoding."""
            raw = data.encode(self.encoding, self.unicode_errors)
            self.push_with_producer(BufferedIteratorProducer(iter([raw])))

    Handler.authorizer.add_user("loader", options["password"], str(root.parent), "elradfmwMT")
    Handler.proto_cmds = {verb: one for verb, one in base.proto_cmds.items() if verb not in without}
    Handler.encoding = encoding
    if encoding != "utf-8":
        options["encoding"] = encoding
    if tls:
        Handler.certfile, Handler.keyfile = map(str, make_certificate(folder, certified))
        Handler.tls_control_required = Handler.tls_data_required = True
        options["ca_file"] = Handler.certfile
    server = FTPServer(("127.0.0.1", 0), Handler, ioloop=IOLoop())
    stop = threading.Event()

    def serve():
        while not stop.is_set():
            server.ioloop.loop(timeout=0.01, blocking=False)
        server.close_all()

    port = server.address[1]
    (thread := threading.Thread(target=serve, daemon=True)).start()
    try:
        url = f"{'ftps' if tls else 'ftp'}://loader@127.0.0.1:{port}/in"
        yield FtpServer(url, options, root, port, commands, Handler)
    finally:
        stop.set()
        thread.join()
