"""Which of a pipeline's runs are alive. A killed run would otherwise stay "started" for ever."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from fileloop_assets.loop.opened import Loop
from fileloop_assets.orchestration.keys import asset_keys, job_name, run_tag

REQUESTED, _WORKING, _DONE = "requested", "working", "done"
_GRACE_SECONDS = 120
"""How long a run may take from Dagster's start to ours, or from our end to Dagster's."""

_Status = dg.DagsterRunStatus
_BEGUN = [_Status.STARTED, _Status.CANCELING]
_UNFINISHED = [_Status.QUEUED, _Status.NOT_STARTED, _Status.STARTING, *_BEGUN]


@contextmanager
def working(context: dg.AssetExecutionContext, pipeline: str) -> Iterator[None]:
    """Tag the run for as long as it works on the pipeline. Its loop must be open throughout."""
    context.instance.add_run_tags(context.run.run_id, {run_tag(pipeline): _WORKING})
    try:
        yield
    finally:
        context.instance.add_run_tags(context.run.run_id, {run_tag(pipeline): _DONE})


def live_runs(instance: dg.DagsterInstance, loop: Loop) -> list[str]:
    """The ids of the runs that are at work or about to be. Dead ones are marked as failed."""
    name, live = loop.pipeline.name, []
    tags = {run_tag(name): [REQUESTED, _WORKING, _DONE]}
    for found in instance.get_run_records(dg.RunsFilter(statuses=_UNFINISHED, tags=tags)):
        run_id = found.dagster_run.run_id
        if found.dagster_run.status == _Status.QUEUED or loop.is_alive(run_id):
            live.append(run_id)
            continue
        # Read again: it may have finished between the query and the look at its lock.
        record = instance.get_run_record_by_id(run_id)
        if record is None or record.dagster_run.is_finished:
            continue
        run, stage = record.dagster_run, record.dagster_run.tags[run_tag(name)]
        is_recent = time.time() - record.update_timestamp.timestamp() < _GRACE_SECONDS
        if (stage == REQUESTED and is_recent) or (stage == _WORKING and loop.is_alive(run_id)):
            live.append(run_id)
        elif (stage == _WORKING or not is_recent) and run.status in _BEGUN and _is_ours(run, name):
            instance.report_run_failed(run, "Its process has ended. The next run does its work.")
    return live


def _is_ours(run: dg.DagsterRun, pipeline: str) -> bool:
    """A run that also has someone else's assets may well be alive without us."""
    selection = run.asset_selection
    return run.job_name == job_name(pipeline) or bool(
        selection and selection <= set(asset_keys(pipeline))
    )
