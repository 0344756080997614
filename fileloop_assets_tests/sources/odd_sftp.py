"""An SFTP server for what OpenSSH cannot be made to do: take a made-up password, or misbehave."""

import io
import logging
import socket
import stat
import threading
from contextlib import contextmanager, suppress

import paramiko

logging.getLogger(__name__).propagate = False
logging.getLogger(__name__).addHandler(logging.NullHandler())


def _attributes(name, size, kind=stat.S_IFREG):
    made = paramiko.SFTPAttributes()
    made.filename, made.st_size, made.st_mode = name, size, kind | 0o644
    made.st_atime = made.st_mtime = 1000
    return made


@contextmanager
def odd_sftp(files, password="hunter2", most_per_read=None):
    """Serve a dict of names and bytes as /in. Yields URL, options and the paths opened."""
    key, opened, transports = paramiko.ECDSAKey.generate(), [], []

    class Gate(paramiko.ServerInterface):
        def check_auth_password(self, user, given):
            return paramiko.AUTH_SUCCESSFUL if given == password else paramiko.AUTH_FAILED

        def check_channel_request(self, kind, number):
            return paramiko.OPEN_SUCCEEDED

    class Handle(paramiko.SFTPHandle):
        def read(self, offset, length):
            return super().read(offset, min(length, most_per_read or length))

    class Files(paramiko.SFTPServerInterface):
        def list_folder(self, path):
            return [_attributes(name, len(data or b"")) for name, data in files.items()]

        def stat(self, path):
            if path == "/in":
                return _attributes("in", 0, stat.S_IFDIR)
            return _attributes(path, len(files[path.removeprefix("/in/")] or b""))

        lstat = stat

        def open(self, path, flags, attributes):
            opened.append(path)
            if (data := files[path.removeprefix("/in/")]) is None:
                return paramiko.SFTP_PERMISSION_DENIED
            handle = Handle()
            handle.readfile = io.BytesIO(data)
            return handle

    def accept():
        with suppress(OSError):
            while True:
                line = listener.accept()[0]
                line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                transports.append(transport := paramiko.Transport(line))
                transport.set_log_channel(__name__)
                transport.add_server_key(key)
                transport.set_subsystem_handler("sftp", paramiko.SFTPServer, Files)
                transport.start_server(threading.Event(), Gate())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        url = f"sftp://me@127.0.0.1:{listener.getsockname()[1]}/in"
        try:
            yield url, {"password": password, "host_key": key.fingerprint}, opened
        finally:
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)
            for transport in transports:
                transport.close()
