"""Builds Dagster's `Definitions` from fileloop's settings."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import dagster as dg

from fileloop_assets.orchestration.assets import build_assets, own_opener
from fileloop_assets.orchestration.keys import job_name, run_tag
from fileloop_assets.orchestration.runs import REQUESTED
from fileloop_assets.orchestration.sensors import build_schedule, build_sensor
from fileloop_assets.settings.load import load_project
from fileloop_assets.settings.model import Settings
from fileloop_assets.settings.project import Project


def build_definitions(
    settings: str | os.PathLike[str] | Settings, folder: str | os.PathLike[str] = "."
) -> dg.Definitions:
    """Each pipeline's assets, job, and sensor or schedule, to use alone or merge with your own.

    `settings` is the path of a settings file, or typed settings whose relative paths start from
    `folder`. A file is read again by every tick and run, so edits need no reload.
    """
    load: Callable[[], Project]
    if isinstance(settings, Settings):
        load = partial(Project, settings, Path(folder).absolute())
    else:
        load = partial(load_project, Path(folder, settings).absolute())
    assets, jobs, sensors, schedules = [], [], [], []
    for name, pipeline in load().pipelines.items():
        assets.append(build_assets(pipeline, own_opener(load, name)))
        jobs.append(build_job(name, assets[-1]))
        if pipeline.schedule:
            schedules.append(build_schedule(pipeline, jobs[-1], load))
        else:
            sensors.append(build_sensor(pipeline, jobs[-1], load))
    return dg.Definitions(assets=assets, jobs=jobs, sensors=sensors, schedules=schedules)


def standalone(definitions: dg.Definitions) -> dg.Definitions:
    """Adds what only the owner of a code location may choose: the executor of runs from the UI."""
    return dg.Definitions.merge(definitions, dg.Definitions(executor=dg.in_process_executor))


def build_job(pipeline: str, assets: dg.AssetsDefinition) -> Any:
    return dg.define_asset_job(
        job_name(pipeline),
        [assets],
        description="Loads the chosen partitions or, with none chosen, all that is new or changed.",
        run_tags={run_tag(pipeline): REQUESTED},
        # The one step has worker processes of its own; a process for it would only add start-up.
        executor_def=dg.in_process_executor,
    )
