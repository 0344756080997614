"""fileloop as a Dagster Component, for projects that are put together from defs.yaml files."""

from typing import Annotated, Any

import dagster as dg

from fileloop_assets.errors import SettingsError
from fileloop_assets.orchestration.build import build_definitions
from fileloop_assets.settings.load import parse_project, with_variables


def _rendered(context: dg.ResolutionContext, value: Any) -> Any:
    """Fill in templates only. Dagster would read any text as Python: "2024.10" as 2024.1."""
    if isinstance(value, dict):
        return {
            str(key): _rendered(context.at_path(key), item)
            for key, item in value.items()
            if item is not None
        }
    if isinstance(value, list):
        return [_rendered(context.at_path(at), item) for at, item in enumerate(value)]
    if isinstance(value, str) and ("{{" in value or "{%" in value):
        return context.resolve_value(value)
    return value


class FileloopComponent(dg.Component, dg.Model, dg.Resolvable):
    """Loads folders of Excel and CSV files into tables. Its attributes are those of fileloop.yaml.

    Relative paths start from the folder of the defs.yaml. Dagster parses that file, so text that
    looks like a number or a flag, such as "2024.10" or "no", needs quotes.
    """

    pipelines: Annotated[dict[str, Any], dg.Resolver(_rendered)]
    state: Annotated[dict[str, Any] | None, dg.Resolver(_rendered)] = None
    workers: int | None = None

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        try:
            data = with_variables(self.model_dump(exclude_none=True))
            project = parse_project(data, context.path)
        except SettingsError as error:
            raise SettingsError(f"{context.path / 'defs.yaml'}: {error}") from None
        return build_definitions(project.settings, project.folder)
