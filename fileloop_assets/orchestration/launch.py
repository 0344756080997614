"""Runs a pipeline's job in this process, for the command line."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import dagster as dg

from fileloop_assets.errors import FileloopError, StateError
from fileloop_assets.loop.opened import Loop
from fileloop_assets.loop.sync import Request
from fileloop_assets.orchestration.assets import STOPPED_BY, Sync, build_assets
from fileloop_assets.orchestration.build import build_job
from fileloop_assets.orchestration.home import dagster_environment
from fileloop_assets.orchestration.keys import job_name, op_name
from fileloop_assets.orchestration.runs import live_runs

Instance = dg.DagsterInstance


@contextmanager
def open_instance(loop: Loop) -> Iterator[Instance]:
    os.environ.update(dagster_environment(loop.project))
    try:
        # Two processes that create an instance at once trip over each other's tables.
        with loop.locks.hold("dagster"):
            instance = dg.DagsterInstance.get()
    except Exception as error:  # Dagster passes on whatever its storage raises
        cause = str(error).strip().splitlines()[0]
        home = os.environ["DAGSTER_HOME"]
        raise StateError(f"The Dagster instance at {home} cannot be opened: {cause}") from None
    with instance:
        yield instance


def execute(instance: Instance, loop: Loop, request: Request, sync: Sync) -> None:
    """Run the job on a loop that is open already. Failed files are no error here."""
    name = loop.pipeline.name
    live_runs(instance, loop)
    assets = build_assets(loop.pipeline, lambda _run_id: nullcontext((loop, sync)))
    definitions = dg.Definitions(assets=[assets], jobs=[build_job(name, assets)])
    config = {key: getattr(request, key) for key in ("fetch", "rehash", "rebuild", "take_over")}
    result = definitions.resolve_job_def(job_name(name)).execute_in_process(
        instance=instance,
        run_id=loop.run_id,
        run_config={
            "ops": {op_name(name): {"config": config}},
            "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
        },
        raise_on_error=False,
    )
    for event in result.get_step_failure_events():
        error, failure = event.step_failure_data.error, event.step_failure_data.user_failure_data
        if error and error.cls_name == "DagsterExecutionInterruptedError":
            raise KeyboardInterrupt
        if failure and STOPPED_BY in failure.metadata:
            raise FileloopError(str(failure.metadata[STOPPED_BY].value))
        if error and not failure:
            raise FileloopError(f"The run failed. {(error.cause or error).to_string()}")
