"""`fileloop run`."""

from pathlib import Path

import click

from fileloop_assets.cli.options import config_argument, pipelines_option, project_at


@click.command()
@config_argument
@pipelines_option
@click.option("--dry-run", is_flag=True, help="Say what would change, and write nothing.")
@click.option("--rebuild", is_flag=True, help="Load every file again, in one transaction.")
@click.option("--rehash", is_flag=True, help="Fetch and hash even the files that look unchanged.")
@click.option("--take-over", is_flag=True, help="Use the table of a renamed or moved pipeline.")
def run(config: Path, pipelines: tuple[str, ...], dry_run: bool, **flags: bool) -> None:
    """Load what is new or changed, then exit.

    The exit code is 0 when no file is failed, 1 when some file is (the rest are loaded), and 2
    when settings, a source or a target stopped a pipeline (the other pipelines still run).
    """
    from fileloop_assets.cli.runner import Runner
    from fileloop_assets.loop.sync import Request

    project = project_at(config)
    request = Request(
        rebuild=flags["rebuild"], rehash=flags["rehash"], take_over=flags["take_over"]
    )
    with Runner(project) as runner:
        codes = [runner.run(p.name, request, dry=dry_run) for p in project.select(pipelines)]
    raise SystemExit(max(codes))
