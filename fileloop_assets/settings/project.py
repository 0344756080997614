"""Checked settings, tied to the folder that their relative paths start from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fileloop_assets.errors import SettingsError
from fileloop_assets.settings.model import Pipeline, Settings


@dataclass(frozen=True)
class Project:
    settings: Settings
    folder: Path

    def __post_init__(self) -> None:
        writers: dict[tuple[str, str], str] = {}
        for name, pipeline in self.pipelines.items():
            target, table = pipeline.target, pipeline.table.lower()
            for used in [""] if target.is_merged_file else [table, f"{table}_files"]:
                if (other := writers.setdefault((target.url, used), name)) != name:
                    raise SettingsError(
                        f'pipelines.{name}.target: pipeline "{other}" also writes '
                        f'"{used or target.url}". Give each pipeline a target of its own.'
                    )

    @cached_property
    def pipelines(self) -> dict[str, Pipeline]:
        named = self.settings.pipelines.items()
        return {name: pipeline.placed(name, self.folder) for name, pipeline in named}

    @property
    def state_dir(self) -> Path:
        return self.folder / Path(self.settings.state.dir).expanduser()

    def select(self, names: Sequence[str] = ()) -> list[Pipeline]:
        """The pipelines of those names, or all of them."""
        if unknown := [name for name in names if name not in self.pipelines]:
            raise SettingsError(
                f'There is no pipeline "{unknown[0]}". '
                f"The settings have: {', '.join(self.pipelines)}."
            )
        return [self.pipelines[name] for name in dict.fromkeys(names) or self.pipelines]
