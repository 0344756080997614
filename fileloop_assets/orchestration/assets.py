"""A pipeline's three assets. They are one step, so that one run can paint each file on its own."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

import dagster as dg
from pydantic import Field

from fileloop_assets.errors import FileloopError, SettingsError
from fileloop_assets.loop.batches import Batches
from fileloop_assets.loop.checks import checks_of
from fileloop_assets.loop.expect import is_late
from fileloop_assets.loop.opened import Loop, open_loop
from fileloop_assets.loop.recipe import code_version
from fileloop_assets.loop.sync import Report, Request, sync
from fileloop_assets.loop.verdict import verdict
from fileloop_assets.loop.workers import Workers
from fileloop_assets.orchestration import runs
from fileloop_assets.orchestration.event_log import pin_provenance
from fileloop_assets.orchestration.keys import asset_keys, file_of, op_name, partitions_name
from fileloop_assets.orchestration.metadata import MOST_LINES, markdown_list, summary_metadata
from fileloop_assets.orchestration.partitions import forget_reports, report_partitions
from fileloop_assets.settings.model import Pipeline
from fileloop_assets.settings.project import Project
from fileloop_assets.settings.secrets import public_url

Sync = Callable[[Request], Report]
Opener = Callable[[str], AbstractContextManager[tuple[Loop, Sync]]]
"""Opens the pipeline for the run with that id."""
Result = dg.MaterializeResult[None] | dg.AssetCheckResult

STOPPED_BY = "stopped_by"
_KINDS = {"postgresql": "postgres", "mariadb": "mysql", "mssql": "sqlserver", "xlsx": "excel"}


class LoadConfig(dg.Config):
    """For a run with no partitions. It does all that is due, unless `files` narrows it."""

    files: list[str] = Field(default=[], description="Only these paths below the source.")
    fetch: bool = Field(default=True, description="Look at the source for new files.")
    wait_to_settle: bool = Field(default=True, description="Wait for files that just changed.")
    rehash: bool = Field(default=False, description="Fetch and hash files that look unchanged.")
    rebuild: bool = Field(default=False, description="Load every file again.")
    take_over: bool = Field(default=False, description="Use a table that another pipeline wrote.")


def own_opener(load: Callable[[], Project], name: str) -> Opener:
    @contextmanager
    def opened(run_id: str) -> Iterator[tuple[Loop, Sync]]:
        project = load()
        most = project.settings.workers
        with (
            open_loop(project, name, run_id=run_id) as loop,
            Workers(most) as workers,
            Batches(loop, workers) as batches,
        ):
            yield loop, lambda request: sync(loop, request, batches)

    return opened


def build_assets(pipeline: Pipeline, opener: Opener) -> dg.AssetsDefinition:
    summary = asset_keys(pipeline.name)[2]

    @dg.multi_asset(
        name=op_name(pipeline.name),
        specs=_specs(pipeline),
        check_specs=[
            dg.AssetCheckSpec(check.name, asset=summary, description=check.description)
            for check in checks_of(pipeline)
        ],
        can_subset=True,
        backfill_policy=dg.BackfillPolicy.single_run(),
    )
    def assets(context: dg.AssetExecutionContext, config: LoadConfig) -> Iterator[Result]:
        try:
            with opener(context.run.run_id) as (loop, run), runs.working(context, pipeline.name):
                results, reasons, fault = _materialize(context, config, loop, run)
        except FileloopError as error:
            results, reasons, fault = [], [], error
        yield from results
        # Only the planned partitions of a failed run turn red.
        if reasons or fault:
            lines = [*([str(fault)] if fault else []), *reasons[:MOST_LINES]]
            if len(reasons) > MOST_LINES:
                lines.append(f"And {len(reasons) - MOST_LINES:,} more files.")
            raise dg.Failure(
                "\n".join(lines),
                metadata={STOPPED_BY: str(fault)} if fault else None,
                allow_retries=bool(fault and fault.retryable),
            )

    return assets


def _materialize(
    context: dg.AssetExecutionContext, config: LoadConfig, loop: Loop, run: Sync
) -> tuple[list[Result], list[str], FileloopError | None]:
    """The summary's results, the reasons of the red partitions, and what stopped the run."""
    raw, pivoted, summary = (
        key in context.selected_asset_keys for key in asset_keys(loop.pipeline.name)
    )
    asked = None
    if (raw or pivoted) and (context.has_partition_key or context.has_partition_key_range):
        asked = dict.fromkeys(map(file_of, context.partition_keys))
        if not asked:
            raise SettingsError("The partition range is empty: its first key comes after its last.")
        forget_reports(loop, asked)
    request = Request(
        files=asked or set(config.files) or None,
        fetch=raw and config.fetch,
        shape=pivoted,
        publish=summary,
        again=asked is not None,
        rehash=config.rehash,
        rebuild=config.rebuild,
        take_over=config.take_over,
        wait_to_settle=config.wait_to_settle,
    )
    report = run(request) if context.selected_asset_keys else Report()
    reasons = []
    if report.published or report.staged or not report.error:
        reasons = report_partitions(context, loop, report, asked)
    for warning in [*report.notes, *report.warnings]:
        context.log.warning(warning)
    has_table = report.published or not report.error
    return _summary(context, loop, report) if has_table else [], reasons, report.error


def _summary(context: dg.AssetExecutionContext, loop: Loop, report: Report) -> list[Result]:
    _, pivoted, summary = asset_keys(loop.pipeline.name)
    pin_provenance(context, pivoted)
    selected = {key.name for key in context.selected_asset_check_keys}
    results: list[Result] = []
    with loop.locked() as book:
        if summary in context.selected_asset_keys:
            if loop.pipeline.target.key:
                rows = loop.target.head(0)[2]
            else:
                rows = sum(verdict(record).rows for record in book.files.values())
            results.append(
                dg.MaterializeResult(
                    asset_key=summary,
                    metadata=summary_metadata(loop, report, rows),
                    data_version=dg.DataVersion(book.pipeline.token or "empty"),
                )
            )
            book.put_pipeline(replace(book.pipeline, late=is_late(loop)))
        for check in checks_of(loop.pipeline):
            if check.name in selected:
                findings = check.findings(loop, report)
                results.append(
                    dg.AssetCheckResult(
                        asset_key=summary,
                        check_name=check.name,
                        passed=not findings,
                        severity=dg.AssetCheckSeverity["ERROR" if check.is_grave else "WARN"],
                        metadata={"findings": markdown_list(findings)} if findings else None,
                    )
                )
    return results


def _specs(pipeline: Pipeline) -> list[dg.AssetSpec]:
    raw, pivoted, summary = asset_keys(pipeline.name)
    partitions = dg.DynamicPartitionsDefinition(name=partitions_name(pipeline.name))
    url, version = pipeline.target.url.lower(), code_version(pipeline)
    kind = url.rpartition(".")[2] if pipeline.target.is_merged_file else url.split(":")[0]
    kind = kind.partition("+")[0]
    shaping = "pivoted on its own" if pipeline.pivot else "shaped"
    specs = [
        dg.AssetSpec(
            raw,
            description="Each file's bytes, kept under their hash and shown to be readable.",
            partitions_def=partitions,
            kinds={"file"},
            metadata={"source": public_url(pipeline.source.url)},
        ),
        dg.AssetSpec(
            pivoted,
            description=f"Each file {shaping}, with types that fit the table.",
            deps=[raw],
            partitions_def=partitions,
            kinds={"polars"},
            code_version=version,
        ),
        dg.AssetSpec(
            summary,
            description="The union of the good partitions, in the target.",
            deps=[pivoted],
            kinds={_KINDS.get(kind, kind)},
            code_version=version,
        ),
    ]
    return [spec.replace_attributes(group_name=pipeline.name, skippable=True) for spec in specs]
