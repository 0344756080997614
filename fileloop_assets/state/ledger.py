"""The ledger: a SQLite or PostgreSQL database with one JSON record for each file."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from fileloop_assets.errors import SettingsError, StateError
from fileloop_assets.settings.project import Project
from fileloop_assets.settings.secrets import public_url, scrub

FORMAT = 1
PIPELINE_KEY = ""
"""The pipeline's own record is filed under a name that no file can have."""

# SQLite's names and PostgreSQL's codes for a missing table or column, and for corrupt pages.
_DAMAGE = ("SQLITE_ERROR", "SQLITE_NOTADB", "SQLITE_CORRUPT", "42P01", "42703", "XX001", "XX002")

_TABLES = sa.MetaData()
_ABOUT = sa.Table(
    "fileloop_ledger",
    _TABLES,
    sa.Column("format", sa.Integer, nullable=False),
    sa.Column("id", sa.Text, nullable=False),
)
_RECORDS = sa.Table(
    "fileloop_records",
    _TABLES,
    sa.Column("pipeline", sa.Text, primary_key=True),
    sa.Column("file", sa.Text, primary_key=True),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("record", sa.Text),
    sa.Index("fileloop_records_by_revision", "pipeline", "revision"),
)


class Ledger:
    """Records by pipeline and file. Each write has a revision, so readers fetch only the news."""

    def __init__(self, project: Project) -> None:
        self._url = project.settings.state.ledger or ""
        self._path = None if self._url else project.state_dir / "ledger.sqlite"
        self.engine = _sqlite_engine(self._path) if self._path else _postgres_engine(self._url)

    @property
    def is_shared(self) -> bool:
        return self._path is None

    def identity(self) -> str | None:
        """The ledger's id, or None if it does not exist yet. Refuses a newer format."""
        if self._path and not self._path.exists():
            return None
        with self.errors(), self.engine.connect() as connection:
            if not sa.inspect(connection).has_table(_ABOUT.name):
                return None
            # The format alone comes first: it is the one column that every later format keeps.
            found = connection.scalar(sa.select(_ABOUT.c.format))
            if found is not None and found > FORMAT:
                raise StateError(
                    f"The ledger at {self._address} has format {found}, and this fileloop "
                    f"reads up to {FORMAT}. It was left untouched. Upgrade fileloop."
                )
            identity: str | None = connection.scalar(sa.select(_ABOUT.c.id))
        return identity

    def create(self) -> str:
        """Make the ledger and return its id. The caller holds a lock."""
        identity = uuid.uuid4().hex
        with self.errors(), self.engine.begin() as connection:
            if self._path:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            _TABLES.create_all(connection)
            connection.execute(_ABOUT.insert().values(format=FORMAT, id=identity))
        return identity

    def read(self, pipeline: str, after: int) -> list[tuple[str, int, str | None]]:
        """File, revision and record of what was written since a revision. None means removed."""
        query = sa.select(_RECORDS.c.file, _RECORDS.c.revision, _RECORDS.c.record).where(
            _RECORDS.c.pipeline == pipeline, _RECORDS.c.revision > after
        )
        with self.errors(), self.engine.connect() as connection:
            return [(row[0], row[1], row[2]) for row in connection.execute(query).all()]

    def write(self, pipeline: str, revision: int, records: Mapping[str, str | None]) -> None:
        """Store records in one transaction. The caller holds the pipeline's lock."""
        from sqlalchemy.dialects import sqlite

        if self._path:
            insert = sqlite.insert(_RECORDS)
        else:
            from sqlalchemy.dialects import postgresql

            # RETURNING makes SQLAlchemy send many rows in one statement.
            insert = postgresql.insert(_RECORDS).returning(_RECORDS.c.revision)  # type: ignore[assignment]
        upsert = insert.on_conflict_do_update(
            index_elements=["pipeline", "file"],
            set_={"revision": insert.excluded.revision, "record": insert.excluded.record},
        )
        rows = [
            {"pipeline": pipeline, "file": file, "revision": revision, "record": record}
            for file, record in records.items()
        ]
        with self.errors(), self.engine.begin() as connection:
            if self.is_shared:
                self._refuse_if_overtaken(connection, pipeline, revision)
            connection.execute(upsert, rows)

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.DBAPIError as error:
            # Later lines quote the statement, or guess at causes.
            cause = scrub(str(error.orig), self._url).strip().partition("\n")[0].rstrip(".")
            code = getattr(error.orig, "sqlite_errorname", "") or getattr(error.orig, "pgcode", "")
            if (code or "").startswith(_DAMAGE):
                raise self.damaged(cause) from None
            raise StateError(
                f"The ledger at {self._address} cannot be used: {cause}.",
                retryable=isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError),
            ) from None

    def damaged(self, cause: str) -> StateError:
        cure = "Delete it" if self._path else f"Drop the tables {_ABOUT.name} and {_RECORDS.name}"
        return StateError(
            f"The ledger at {self._address} is damaged: {cause}. "
            f"{cure}, and the next run makes a new ledger from the history in the target."
        )

    def _refuse_if_overtaken(self, connection: sa.Connection, pipeline: str, revision: int) -> None:
        """A restart of the server frees the lock of a process that still thinks it holds it."""
        connection.execute(sa.select(_ABOUT.c.id).with_for_update())
        newest = sa.select(sa.func.max(_RECORDS.c.revision)).where(_RECORDS.c.pipeline == pipeline)
        if (connection.scalar(newest) or 0) >= revision:
            raise StateError(
                f"This run lost its lock on the ledger at {self._address}, and another run has "
                "written since. The next run carries on from there.",
                retryable=True,
            )

    @property
    def _address(self) -> str:
        return str(self._path or public_url(self._url))


def _sqlite_engine(path: Path) -> sa.Engine:
    return sa.create_engine(
        sa.URL.create("sqlite", database=str(path)), connect_args={"timeout": 60}
    )


def _postgres_engine(text: str) -> sa.Engine:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
        raise SettingsError("state.ledger: must be a URL such as postgresql://user@host/database.")
    return sa.create_engine(
        url.set(drivername="postgresql+psycopg2"),
        pool_pre_ping=True,
        connect_args={"connect_timeout": 30},
    )
