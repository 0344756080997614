"""Where files arrive: list, fetch, move."""

import importlib
import re

from fileloop_assets.settings.model import Pipeline
from fileloop_assets.sources.base import Entry, Source
from fileloop_assets.sources.folder import Folder

__all__ = ["Entry", "Source", "open_source"]

_MODULES = {"file": "local", "sftp": "sftp", "ssh": "sftp", "ftp": "ftp", "ftps": "ftp"}


def open_source(pipeline: Pipeline) -> Source:
    """The pipeline's source. Its settings are checked, but nothing is connected to yet."""
    # A scheme has two letters or more: C://data is a drive.
    scheme = re.match(r"([^/\\]{2,}?)://", pipeline.source.url)
    name = _MODULES.get(scheme[1].lower(), "store") if scheme else "local"
    # Imported by need, since paramiko and fsspec are slow to load.
    module = importlib.import_module(f"{__name__}.{name}")
    return Folder(module.place(pipeline), pipeline.source)
