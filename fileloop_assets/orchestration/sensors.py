"""The sensor that watches a source, and the schedule that stands in for it."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import dagster as dg

from fileloop_assets.errors import FileloopError, SettingsError, TargetError
from fileloop_assets.loop.due import find_due
from fileloop_assets.loop.opened import Loop, open_loop
from fileloop_assets.loop.verdict import tally
from fileloop_assets.orchestration.keys import job_name, op_name
from fileloop_assets.orchestration.partitions import without_partition
from fileloop_assets.orchestration.runs import live_runs
from fileloop_assets.settings.model import Pipeline
from fileloop_assets.settings.project import Project

_FIRST_PAUSE_SECONDS = 15
_LONGEST_PAUSE_SECONDS = 300


class _Work(NamedTuple):
    signature: str
    batches: list[list[str]]
    """The files of each run to ask for. A run with none does all that is due."""
    fault: str | None = None


def build_sensor(pipeline: Pipeline, job: Any, load: Callable[[], Project]) -> dg.SensorDefinition:
    @dg.sensor(
        name=f"{pipeline.name}_sensor",
        job=job,
        description="Asks for a run when the source, the ledger and the target disagree.",
        minimum_interval_seconds=pipeline.source.poll_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        try:
            with open_loop(load(), pipeline.name, wait=False) as loop:
                if live := live_runs(context.instance, loop):
                    return dg.SensorResult(skip_reason=f"Run {live[0][:8]} is still at work.")
                work = _work(context.instance, loop)
        except FileloopError as error:
            # A fault that lasts gets a run, which fails where alerts can see it.
            work = _Work(str(error), [[]], fault=str(error))
        if isinstance(work, str):
            return dg.SensorResult(skip_reason=work, cursor="{}")
        return _paced(pipeline.name, work, json.loads(context.cursor or "{}"))

    return sensor


def build_schedule(
    pipeline: Pipeline, job: Any, load: Callable[[], Project]
) -> dg.ScheduleDefinition:
    def request(context: dg.ScheduleEvaluationContext) -> dg.RunRequest:
        # Dead runs would fill the run queue. Any fault here is the run's to report.
        with suppress(FileloopError), open_loop(load(), pipeline.name, wait=False) as loop:
            live_runs(context.instance, loop)
        return dg.RunRequest()

    try:
        return dg.ScheduleDefinition(
            name=f"{pipeline.name}_schedule",
            job=job,
            job_name=None if job else job_name(pipeline.name),
            description="Looks at the source and loads what is new or changed.",
            execution_fn=request,
            cron_schedule=pipeline.schedule,
            execution_timezone=pipeline.timezone,
            default_status=dg.DefaultScheduleStatus.RUNNING,
        )
    except dg.DagsterInvalidDefinitionError:
        raise SettingsError(
            f'pipelines.{pipeline.name}.schedule: "{pipeline.schedule}" is not a cron schedule. '
            'Write five fields, such as "0 6 * * *", or "0 6 L * *" for a month\'s last day.'
        ) from None


def _work(instance: dg.DagsterInstance, loop: Loop) -> _Work | str:
    """What to ask for, or why nothing is needed."""
    try:
        due = find_due(loop)
    except TargetError as error:
        # Someone who is looking at the database is no fault until there is something to load.
        if error.retryable and not find_due(loop, ask_target=False).files:
            return f"No new files, and the target is out of reach. {error}"
        raise
    files, size = list(due.files), loop.pipeline.batch_files
    if size and len(files) > size:
        return _Work(due.signature, [files[at : at + size] for at in range(0, len(files), size)])
    if files or due.chores or without_partition(instance, loop) - set(due.look.settling):
        return _Work(due.signature, [[]])
    news = (
        f"Waiting for {len(due.look.settling):,} to settle" if due.look.settling else "Nothing new"
    )
    return f"{news}. Files: {tally(loop.book.files.values())}."


def _paced(pipeline: str, work: _Work, cursor: dict[str, Any]) -> dg.SensorResult:
    """Ask for runs, with ever longer pauses for as long as the same work stays undone."""
    same, now = cursor.get("signature") == work.signature, time.time()
    if same and now < cursor["next"]:
        cause = work.fault or "The last run left this work undone."
        return dg.SensorResult(skip_reason=f"{cause} Trying again in {cursor['next'] - now:.0f} s.")
    pause = min(cursor["pause"] * 2, _LONGEST_PAUSE_SECONDS) if same else _FIRST_PAUSE_SECONDS
    new_cursor = json.dumps({"signature": work.signature, "pause": pause, "next": now + pause})
    if work.fault and not same:
        return dg.SensorResult(skip_reason=work.fault, cursor=new_cursor)
    requests = [
        dg.RunRequest(
            run_config={
                "ops": {op_name(pipeline): {"config": {"files": files, "wait_to_settle": False}}}
            }
        )
        for files in work.batches
    ]
    return dg.SensorResult(run_requests=requests, cursor=new_cursor)
