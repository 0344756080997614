"""Named locks that end with their process: on files, or in PostgreSQL beside a shared ledger."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa

from fileloop_assets.errors import StateError
from fileloop_assets.state.ledger import Ledger

_POLL_SECONDS = 0.05
# Keep-alives free, within about a minute, the lock of a machine that vanished without a word.
_KEEP_ALIVE = (
    "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3"
)


class Locks:
    def __init__(self, ledger: Ledger, state_dir: Path) -> None:
        self._ledger = ledger
        self._folder = state_dir / "locks"

    @contextmanager
    def hold(self, name: str, *, wait: bool = True) -> Iterator[bool]:
        """Hold a lock for the block. Gives False if it is taken and `wait` is off."""
        take = self._in_database if self._ledger.is_shared else self._on_file
        with take(name, wait) as held:
            yield held

    @contextmanager
    def alive(self, run: str) -> Iterator[None]:
        """Show, for as long as the block and its process last, that a run is alive."""
        try:
            with self.hold(f"run-{run}"):
                yield
        finally:
            self._remove(f"run-{run}")

    def is_alive(self, run: str) -> bool:
        with self.hold(f"run-{run}", wait=False) as held:
            pass
        if held:
            self._remove(f"run-{run}")
        return not held

    def _remove(self, name: str) -> None:
        with suppress(OSError):
            (self._folder / f"{name}.lock").unlink()

    @contextmanager
    def _on_file(self, name: str, wait: bool) -> Iterator[bool]:
        import filelock

        lock = filelock.FileLock(self._folder / f"{name}.lock")
        try:
            lock.acquire(blocking=wait)
        except filelock.Timeout:
            pass
        except OSError as error:
            raise disk_error(self._folder, error) from None
        try:
            yield lock.is_locked
        finally:
            lock.release()

    @contextmanager
    def _in_database(self, name: str, wait: bool) -> Iterator[bool]:
        key = int.from_bytes(hashlib.sha256(f"fileloop {name}".encode()).digest()[:8], signed=True)
        take = sa.select(sa.func.pg_try_advisory_lock(key))
        with self._ledger.errors():
            connection = self._ledger.engine.connect()
        try:
            with self._ledger.errors():
                connection.execution_options(isolation_level="AUTOCOMMIT")
                connection.exec_driver_sql(_KEEP_ALIVE)
                if (connection.dialect.server_version_info or ()) >= (14,):
                    connection.exec_driver_sql("SET idle_session_timeout = 0")
                # A wait inside the server would be deaf to Ctrl-C, and cut by statement_timeout.
                while not (held := bool(connection.scalar(take))) and wait:
                    time.sleep(_POLL_SECONDS)
            yield held
        finally:
            with suppress(sa.exc.SQLAlchemyError):
                connection.execute(sa.select(sa.func.pg_advisory_unlock_all()))
            connection.invalidate()
            connection.close()


def disk_error(path: object, error: OSError) -> StateError:
    return StateError(f"{path} cannot be written: {error.strerror or error}.", retryable=True)
