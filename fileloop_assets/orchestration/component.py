"""fileloop as a Dagster Component, for projects that are put together from defs.yaml files."""

from typing import Any

import dagster as dg

from fileloop_assets.orchestration.build import build_definitions
from fileloop_assets.settings.load import parse_project, with_variables


class FileloopComponent(dg.Component, dg.Model, dg.Resolvable):
    """Loads folders of Excel and CSV files into tables. Its attributes are those of fileloop.yaml.

    Relative paths start from the folder of the defs.yaml.
    """

    pipelines: dict[str, Any]
    state: dict[str, Any] | None = None
    workers: int | None = None

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        project = parse_project(with_variables(self.model_dump(exclude_none=True)), context.path)
        return build_definitions(project.settings, project.folder)
