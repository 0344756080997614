"""Frames into a table or a file, in one transaction."""

from importlib import import_module
from pathlib import Path

from fileloop_assets.errors import SettingsError
from fileloop_assets.settings.model import Pipeline
from fileloop_assets.settings.secrets import public_url
from fileloop_assets.targets.base import Target
from fileloop_assets.targets.database import Database, Place
from fileloop_assets.targets.table import Connect, TableTarget

_DIALECTS = {
    "duckdb": "duck",
    "sqlite": "sqlite",
    "postgres": "postgres",
    "postgresql": "postgres",
    "mysql": "mysql",
    "mariadb": "mysql",
}


def open_target(pipeline: Pipeline, *, wait: bool = True) -> Target:
    """The pipeline's target. Nothing is connected to until a method is called.

    Without `wait`, a database that someone else holds is an error at once.
    """
    settings = pipeline.target
    seconds = settings.wait_seconds if wait else 0
    versioned = pipeline.source.on_change == "append"
    key = tuple(dict.fromkeys(settings.key))
    if settings.is_merged_file:
        from fileloop_assets.targets.merged import MergedTarget

        path = pipeline.folder / Path(settings.url).expanduser()
        store = path.with_name(f".{path.name}.duckdb")
        place = Place("", store, None, "merged", settings.url, seconds)
        return MergedTarget(path, settings, TableTarget(place, _opener("duck"), key, versioned))
    scheme, _, rest = settings.url.partition("://")
    dialect = _DIALECTS.get(scheme.partition("+")[0].lower(), "general")
    schema, dot, table = pipeline.table.partition(".")
    if not (dot and schema and table) or dialect == "sqlite":
        schema, table = "", pipeline.table
    path, where = pipeline.folder, public_url(settings.url)
    if dialect in ("duck", "sqlite"):
        where = rest.removeprefix("/")
        if not rest.startswith("/") or where in ("", ":memory:") or "?" in where:
            raise SettingsError(
                f"target.url must name a file and nothing else, as in {scheme}:///warehouse.db, "
                "with four slashes before an absolute path."
            )
        path = pipeline.folder / Path(where).expanduser()
    address = f"{pipeline.table} in {where}"
    place = Place(settings.url, path, schema or None, table, address, seconds)
    return TableTarget(place, _opener(dialect), key, versioned)


def _opener(dialect: str) -> Connect:
    """Drivers are slow to import and some are optional, so each is imported on first use."""

    def connect(place: Place, write: bool) -> Database | None:
        opener: Connect = import_module(f"{__name__}.dialects.{dialect}").connect
        return opener(place, write)

    return connect
