"""Named locks that end with their process: on files, or in PostgreSQL beside a shared ledger."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa

from fileloop_assets.errors import StateError
from fileloop_assets.state.ledger import Ledger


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
        take = sa.func.pg_advisory_lock if wait else sa.func.pg_try_advisory_lock
        with self._ledger.errors():
            connection = self._ledger.engine.connect()
        try:
            with self._ledger.errors():
                # Keep-alives free the lock of a machine that vanished without closing its socket.
                connection.exec_driver_sql("SET tcp_keepalives_idle = 30")
                connection.exec_driver_sql("SET tcp_keepalives_interval = 10")
                held = connection.scalar(sa.select(take(key))) is not False
                connection.commit()
            yield held
        finally:
            with suppress(sa.exc.SQLAlchemyError):
                connection.execute(sa.select(sa.func.pg_advisory_unlock_all()))
            connection.invalidate()
            connection.close()


def disk_error(path: object, error: OSError) -> StateError:
    return StateError(f"{path} cannot be written: {error.strerror or error}.", retryable=True)
