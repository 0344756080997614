"""`fileloop check` and `fileloop schema`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fileloop_assets.cli.options import config_argument, pipelines_option, project_at
from fileloop_assets.cli.output import count, say
from fileloop_assets.errors import FileloopError, SourceError, TargetError

if TYPE_CHECKING:
    from fileloop_assets.loop.opened import Loop


@click.command()
@config_argument
@pipelines_option
def check(config: Path, pipelines: tuple[str, ...]) -> None:
    """Try the settings, the source and the target, and name each problem.

    It writes nothing. The exit code is 2 if there is a problem. To try the files themselves, use
    `fileloop run --dry-run`.
    """
    from fileloop_assets.loop.opened import open_loop

    project = project_at(config)
    sound = True
    for pipeline in project.select(pipelines):
        say(f"{pipeline.name}:")
        try:
            with open_loop(project, pipeline.name, dry=True, wait=False) as loop:
                probes = {"settings": _settings, "source": _source, "target": _target}
                sound &= all([_try(what, probe, loop) for what, probe in probes.items()])  # noqa: C419
        except FileloopError as error:
            say(f"  problem  {error}", "red")
            sound = False
    raise SystemExit(0 if sound else 2)


@click.command()
def schema() -> None:
    """Print the JSON Schema of fileloop.yaml, for editors."""
    from fileloop_assets.settings.model import Settings

    click.echo(json.dumps(Settings.model_json_schema(), indent=2))


def _try(what: str, probe: Callable[["Loop"], str], loop: "Loop") -> bool:
    try:
        say(f"  ok       {what}: {probe(loop)}", "green")
    except FileloopError as error:
        say(f"  problem  {what}: {error}", "red")
        return False
    return True


def _settings(loop: "Loop") -> str:
    from fileloop_assets.loop.shape import check_steps

    check_steps(loop.pipeline)
    if loop.pipeline.schedule:
        from fileloop_assets.orchestration.sensors import build_schedule

        build_schedule(loop.pipeline, None, lambda: loop.project)
    return "valid"


def _source(loop: "Loop") -> str:
    from fileloop_assets.loop.listing import list_source

    listing = list_source(loop)
    if listing.left_out and not listing.files and loop.pipeline.source.after_load == "keep":
        file, reason = next(iter(listing.left_out.items()))
        raise SourceError(f"Every file is left out, such as {file}: {reason}.")
    found = f"{count(len(listing.files), 'file')} in {loop.source.address()}"
    return found + (f", and {len(listing.left_out):,} left out" if listing.left_out else "")


def _target(loop: "Loop") -> str:
    from fileloop_assets.loop.checks import miscounted
    from fileloop_assets.loop.history import reconcile

    if not reconcile(loop).has_table:
        return f"{loop.target.address()} is yet to be made"
    if wrong := list(miscounted(loop).values()):
        raise TargetError(
            wrong[0] + (f" So too {count(len(wrong) - 1, 'other file')}." * (len(wrong) > 1))
        )
    return f"{loop.target.address()} agrees with its history"
