"""Throwaway PostgreSQL and MariaDB servers on loopback."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from fileloop_assets_tests.servers.programs import free_port, program, wait_for

PASSWORD = "s3cret-Pa55"


class _Server:
    """Both servers refuse to run as root, so root runs them as nobody."""

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.data, self.log = folder / "data", folder / "log"
        self._process, self._numbers = None, itertools.count(1)
        self._account = {}
        if os.geteuid() == 0:
            import pwd

            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def new_database(self):
        """The URL of a new, empty database."""
        name = f"test_{next(self._numbers)}"
        with closing(self._connect()) as connection:
            connection.cursor().execute(f"CREATE DATABASE {name}")
        return f"{self.scheme}://loader:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def start(self):
        """Start the server, on the same port and data as before, and wait until it answers."""
        if self._process is None:
            self._process = self._spawn(self._command())
            wait_for(self._answers, f"{self.scheme} to start")

    def stop(self):
        """Stop the server as a crash would: connections break, and the next start recovers."""
        if self._process is not None:
            self._process.send_signal(self.stop_signal)
            self._process.wait()
            self._process = None

    def _spawn(self, command):
        with self.log.open("ab") as log:
            return subprocess.Popen(
                command,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **self._account,
            )

    def _run(self, command):
        assert self._spawn(command).wait() == 0, self.log.read_text()

    def _answers(self):
        assert self._process.poll() is None, self.log.read_text()
        try:
            self._connect().close()
        except self._driver().OperationalError:
            return False
        return True


class _Postgres(_Server):
    scheme = "postgresql"
    stop_signal = signal.SIGQUIT

    def install(self):
        (self.folder / "password").write_text(PASSWORD)
        options = "-U loader -A md5 --pwfile password -E UTF8 --locale C.UTF-8 --no-sync"
        self._run([program("initdb", "postgresql"), "-D", self.data, *options.split()])

    def _command(self):
        options = f"-h 127.0.0.1 -p {self.port} -c unix_socket_directories= -c fsync=off"
        return [program("postgres", "postgresql"), "-D", self.data, *options.split()]

    def _driver(self):
        import psycopg2

        return psycopg2

    def _connect(self):
        connection = self._driver().connect(
            host="127.0.0.1", port=self.port, user="loader", password=PASSWORD, dbname="postgres"
        )
        connection.autocommit = True
        return connection


class _MariaDB(_Server):
    scheme = "mysql"
    stop_signal = signal.SIGKILL

    def install(self):
        (self.folder / "init.sql").write_text(
            f"CREATE USER IF NOT EXISTS loader@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';\n"
            "GRANT ALL ON *.* TO loader@'127.0.0.1' WITH GRANT OPTION;\n"
        )
        installer = program("mariadb-install-db", "mariadb-server")
        self._run([installer, *self._options(), "--skip-test-db"])

    def _options(self):
        return [
            "--no-defaults",
            f"--datadir={self.data}",
            f"--tmpdir={self.folder}",
            "--skip-name-resolve",
            "--innodb-log-file-size=32M",
            "--innodb-flush-log-at-trx-commit=2",
            "--debug-no-sync",
        ]

    def _command(self):
        return [
            program("mariadbd", "mariadb-server"),
            *self._options(),
            "--bind-address=127.0.0.1",
            f"--port={self.port}",
            f"--socket={self.folder / 'socket'}",
            f"--init-file={self.folder / 'init.sql'}",
        ]

    def _driver(self):
        import pymysql

        return pymysql

    def _connect(self):
        return self._driver().connect(
            host="127.0.0.1", port=self.port, user="loader", password=PASSWORD, ssl_disabled=True
        )


@contextmanager
def _running(kind):
    # Not under pytest's folder, which only its owner may enter.
    folder = Path(tempfile.mkdtemp(prefix="fileloop-db-"))
    server = kind(folder)
    try:
        server.install()
        server.start()
        yield server
    finally:
        server.stop()
        shutil.rmtree(folder, ignore_errors=True)


def postgres_server():
    """A running server with `new_database()`, `stop()` and `start()`."""
    return _running(_Postgres)


def mariadb_server():
    """A running server with `new_database()`, `stop()` and `start()`."""
    return _running(_MariaDB)
