"""The arguments that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from fileloop_assets.settings.project import Project

_CONFIG: dict[str, Any] = {
    "type": click.Path(path_type=Path),
    "default": "fileloop.yaml",
    "envvar": "FILELOOP_CONFIG",
}

config_argument = click.argument("config", required=False, **_CONFIG)
config_option = click.option("--config", "-c", help="The settings file.", **_CONFIG)
pipelines_option = click.option(
    "--pipeline", "-p", "pipelines", multiple=True, metavar="NAME", help="Only this pipeline."
)


def project_at(config: Path) -> "Project":
    from fileloop_assets.settings.load import load_project

    return load_project(config)
