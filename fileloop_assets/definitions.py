"""The code location that workspace.yaml names.

It reads the file that FILELOOP_CONFIG names, else ./fileloop.yaml, else the bundled example.
"""

import os
from pathlib import Path

from fileloop_assets.example import EXAMPLE_FOLDER, write_example
from fileloop_assets.orchestration.build import build_definitions, standalone
from fileloop_assets.settings.load import CONFIG_NAME, CONFIG_VARIABLE


def _settings_file() -> Path:
    if named := os.environ.get(CONFIG_VARIABLE):
        return Path(named)
    return Path(CONFIG_NAME) if Path(CONFIG_NAME).exists() else write_example(Path(EXAMPLE_FOLDER))


defs = standalone(build_definitions(_settings_file()))
