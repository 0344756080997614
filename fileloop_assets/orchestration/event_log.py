"""Every use of Dagster's private modules: per-file events in bulk, and two faster event logs.

The stock logs open a connection for each statement and commit each event alone, which costs far
more than reading a small file. Name these in dagster.yaml; fileloop is correct without them.
"""

import logging
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from json.encoder import encode_basestring_ascii
from typing import Any, NamedTuple

import dagster as dg
import sqlalchemy as sa
from dagster._core.definitions.data_version import extract_data_version_from_entry
from dagster._core.events import (
    ASSET_EVENTS,
    AssetMaterializationPlannedData,
    AssetObservationData,
    StepMaterializationData,
)
from dagster._core.execution.context.data_version_cache import InputAssetVersionInfo
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage, SqlEventLogStorage
from dagster._core.storage.event_log.polling_event_watcher import SqlPollingEventWatcher
from dagster._core.storage.event_log.schema import AssetEventTagsTable, SqlEventLogStorageTable
from dagster_postgres import PostgresEventLogStorage
from dagster_postgres.utils import create_pg_engine

_DATA_VERSION = "dagster/data_version"
_Kind = dg.DagsterEventType
_FIRST_SLOT = 77_310_000_000
_SLOT = re.compile(r'(?<=: )"?7731000(\d{4})"?(?=[,}])')


class Markdown(str):
    """Text that the UI renders."""


class Materialized(NamedTuple):
    partition: str
    data_version: str
    metadata: Mapping[str, str | int]


def store_materialized(
    context: dg.AssetExecutionContext, asset: dg.AssetKey, events: Sequence[Materialized]
) -> None:
    """Record partitions of one asset in the run. Yielded events cannot be batched."""

    def entry(event: Materialized) -> dg.EventLogEntry:
        metadata = {
            name: dg.MetadataValue.md(str(value)) if isinstance(value, Markdown) else value
            for name, value in event.metadata.items()
        }
        tags = {_DATA_VERSION: event.data_version}
        materialization = dg.AssetMaterialization(asset, None, metadata, event.partition, tags)
        return _entry(
            context, _Kind.ASSET_MATERIALIZATION, StepMaterializationData(materialization)
        )

    log = context.instance.event_log_storage
    if isinstance(log, _Batching) and len(events) > 1:
        log.store_alike(events[:-1], entry)
        events = events[-1:]
    _store(context, [entry(event) for event in events])


def store_reasons(
    context: dg.AssetExecutionContext, asset: dg.AssetKey, reasons: Mapping[str, str]
) -> None:
    """Leave each failed partition's reason among its events."""
    kind = _Kind.ASSET_OBSERVATION
    seen = [dg.AssetObservation(asset, None, {"reason": why}, key) for key, why in reasons.items()]
    _store(context, [_entry(context, kind, AssetObservationData(one)) for one in seen])


def plan_partitions(context: dg.AssetExecutionContext, asset: dg.AssetKey, keys: list[str]) -> None:
    """Say that the run meant to materialize these keys, so that they turn red when it fails."""
    kind = _Kind.ASSET_MATERIALIZATION_PLANNED
    plans = [AssetMaterializationPlannedData(asset, key) for key in keys]
    _store(context, [_entry(context, kind, plan) for plan in plans])


def pin_provenance(context: dg.AssetExecutionContext, upstream: dg.AssetKey) -> None:
    """Have an upstream asset's last event stand for all its partitions in this step's results.

    Dagster does so itself from 10,000 partitions on. Below that it reads every partition's
    version, and fails in a run that has no partition range.
    """
    found = context.instance.fetch_materializations(upstream, limit=1).records
    known = context.get_step_execution_context()._data_version_cache.input_asset_version_info
    known[upstream] = None
    for record in found:
        version = extract_data_version_from_entry(record.event_log_entry)
        known[upstream] = InputAssetVersionInfo(
            record.storage_id, record.event_type, version, record.run_id, record.timestamp
        )


def _entry(context: dg.AssetExecutionContext, kind: _Kind, data: Any) -> dg.EventLogEntry:
    job, step = context.job_name, context.get_step_execution_context().step.key
    return dg.EventLogEntry(  # type: ignore[no-untyped-call]
        error_info=None,
        level=logging.INFO,
        user_message="",
        run_id=context.run.run_id,
        timestamp=time.time(),
        step_key=step,
        job_name=job,
        dagster_event=dg.DagsterEvent(kind.value, job, event_specific_data=data, step_key=step),
    )


def _store(context: dg.AssetExecutionContext, entries: list[dg.EventLogEntry]) -> None:
    if entries:
        context.instance.event_log_storage.store_event_batch(entries)


class _Batching(SqlEventLogStorage):
    def store_alike(
        self, events: Sequence[Materialized], entry: Callable[[Materialized], dg.EventLogEntry]
    ) -> None:
        """Dagster serializes one event of each layout, with slots where the others' values go."""
        models: dict[object, tuple[dict[str, Any], list[str], list[int]]] = {}
        rows, tags = [], []
        for event in events:
            values = [event.partition, event.data_version, *event.metadata.values()]
            layout = (*event.metadata, *map(type, values))
            if layout not in models:
                slots: list[Any] = [type(v)(_FIRST_SLOT + at) for at, v in enumerate(values)]
                metadata = dict(zip(event.metadata, slots[2:], strict=True))
                row = self._event_to_row(entry(Materialized(slots[0], slots[1], metadata)))
                pieces = _SLOT.split(row["event"])
                models[layout] = row, pieces, list(map(int, pieces[1::2]))
            row, pieces, order = models[layout]
            texts = [encode_basestring_ascii(v) if isinstance(v, str) else str(v) for v in values]
            pieces[1::2] = [texts[slot] for slot in order]
            rows.append({**row, "partition": event.partition, "event": "".join(pieces)})
            tag = {"asset_key": row["asset_key"], "event_timestamp": row["timestamp"]}
            tags.append({**tag, "key": _DATA_VERSION, "value": event.data_version})
        with self.index_transaction() as connection:
            ids = _insert(connection, rows)
            tagged = [{**tag, "event_id": id} for tag, id in zip(tags, ids, strict=True)]
            connection.execute(AssetEventTagsTable.insert(), tagged)

    def store_event_batch(self, events: Sequence[dg.EventLogEntry]) -> None:
        batch = [event for event in events if event.dagster_event_type in ASSET_EVENTS]
        if batch:
            rows = [self._event_to_row(event) for event in batch]
            with self.index_transaction() as connection:
                ids = _insert(connection, rows)
                self._store_asset_event_tags(connection, batch, ids)
                # An asset's own row only shows its last event of each kind.
                kinds = [(row["asset_key"], row["dagster_event_type"]) for row in rows]
                for at in sorted({kind: at for at, kind in enumerate(kinds)}.values()):
                    self._store_asset_event(connection, batch[at], ids[at])
        for event in events:
            if event.dagster_event_type not in ASSET_EVENTS:
                self.store_event(event)


def _insert(connection: sa.Connection, rows: list[dict[str, Any]]) -> list[int]:
    table = SqlEventLogStorageTable
    return sorted(connection.execute(table.insert().returning(table.c.id), rows).scalars())


class SqliteEventLog(_Batching, ConsolidatedSqliteEventLogStorage):
    """One SQLite file, with connections that stay open."""

    @cached_property
    def _engine(self) -> sa.Engine:
        engine = sa.create_engine(self._conn_string, connect_args={"timeout": 60}, max_overflow=-1)
        sa.event.listen(engine, "connect", lambda db, _: db.execute("PRAGMA synchronous=NORMAL"))
        return engine

    @cached_property
    def _watcher(self) -> SqlPollingEventWatcher:
        # The stock watcher waits for the main file to change, which an open WAL puts off.
        return SqlPollingEventWatcher(self)

    @contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        with self._engine.begin() as connection:
            yield connection

    def has_table(self, table_name: str) -> bool:
        with self._connect() as connection:
            return self._engine.dialect.has_table(connection, table_name)

    def watch(self, run_id: str, cursor: str | None, callback: Any) -> None:
        self._watcher.watch_run(run_id, cursor, callback)

    def end_watch(self, run_id: str, handler: Any) -> None:
        self._watcher.unwatch_run(run_id, handler)

    def dispose(self) -> None:
        self._watcher.close()
        self._engine.dispose()


class PostgresEventLog(_Batching, PostgresEventLogStorage):
    """Dagster's PostgreSQL event log, with a connection that stays open."""

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> "PostgresEventLog":
        stock = PostgresEventLogStorage.from_config_value(inst_data, config_value)
        log = cls(stock.postgres_url, False, inst_data, stock._token_provider)
        log._engine = create_pg_engine(
            log.postgres_url,
            log._token_provider,
            isolation_level="AUTOCOMMIT",
            pool_size=1,
            max_overflow=-1,
            pool_pre_ping=True,
        )
        return log

    def dispose(self) -> None:
        super().dispose()
        self._engine.dispose()
