"""`fileloop show` and `fileloop demo`."""

from pathlib import Path

import click

from fileloop_assets.cli import output
from fileloop_assets.cli.options import config_argument, pipelines_option, project_at
from fileloop_assets.errors import FileloopError
from fileloop_assets.example import EXAMPLE_FOLDER, write_example


@click.command()
@config_argument
@pipelines_option
@click.option("--rows", "-n", type=click.IntRange(0), default=20, show_default=True)
def show(config: Path, pipelines: tuple[str, ...], rows: int) -> None:
    """Print the table's shape, types and first rows."""
    from fileloop_assets.targets import open_target

    code = 0
    for pipeline in project_at(config).select(pipelines):
        try:
            target = open_target(pipeline)
            state = target.state()
            if not state.has_table:
                output.say(f"{pipeline.name}: no table yet. `fileloop run` makes it.")
                continue
            names, first, total = target.head(rows)
        except FileloopError as error:
            output.complain(f"{pipeline.name}: {error}")
            code = 2
            continue
        shape = f"{output.count(total, 'row')}, {output.count(len(names), 'column')}"
        output.say(f"{pipeline.name}: {shape}. Target: {target.address()}")
        output.print_table(names, [[state.columns.get(name) for name in names], *first])
    raise SystemExit(code)


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=EXAMPLE_FOLDER)
@click.pass_context
def demo(context: click.Context, folder: Path) -> None:
    """Write the bundled example into FOLDER, load it and show the table."""
    from fileloop_assets.cli.runner import Runner
    from fileloop_assets.loop.sync import Request

    config = write_example(folder)
    project = project_at(config)
    with Runner(project) as runner:
        if code := max(runner.run(name, Request()) for name in project.pipelines):
            raise SystemExit(code)
    output.say(f"The files are in {folder / 'inbox'}. For the UI: fileloop dev {folder}\n")
    context.invoke(show, config=config)
