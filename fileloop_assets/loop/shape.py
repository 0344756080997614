"""From kept bytes to shaped rows, for a batch of files. A bad file is an outcome, not an error."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from fileloop_assets.errors import BadFile, SettingsError
from fileloop_assets.loop.transform import load_transform
from fileloop_assets.readers.delimited import Delimited
from fileloop_assets.readers.files import Opened, open_file, read_ahead
from fileloop_assets.readers.table import Unreadable
from fileloop_assets.settings.model import Pipeline
from fileloop_assets.shaping.batch import Batch, File
from fileloop_assets.shaping.expressions import parsed
from fileloop_assets.shaping.moments import check_format
from fileloop_assets.shaping.outcomes import Refused, Shaped
from fileloop_assets.shaping.reasons import first_line
from fileloop_assets.shaping.stack import CHUNK_CELLS

_FAULTS = (Exception, pl.exceptions.PanicException)
_FILES_AHEAD = 50


class Input(NamedTuple):
    file: str
    """The path below the source."""
    path: Path
    """Where the bytes are."""
    sum_columns: tuple[str, ...] = ()


def check_steps(pipeline: Pipeline) -> None:
    """Raises SettingsError for a mistake that no file could get past."""
    checks: list[tuple[str, Callable[[str], object], str]] = []
    if pipeline.filter:
        checks.append(("filter", parsed, pipeline.filter))
    sections = {"": pipeline} | {
        f"overrides[{at}].": one for at, one in enumerate(pipeline.overrides)
    }
    for prefix, section in sections.items():
        for name, text in section.columns.derive.items():
            checks.append((f"{prefix}columns.derive.{name}", parsed, text))
        for text in section.read.date_format:
            checks.append((f"{prefix}read.date_format", check_format, text))
    for key, check, text in checks:
        try:
            check(text)
        except _FAULTS as error:
            raise SettingsError(
                f"pipelines.{pipeline.name}.{key}: cannot be understood: {first_line(error)}."
            ) from None
    load_transform(pipeline)


def shape_files(
    inputs: Sequence[Input], pipeline: Pipeline, keep: Callable[[pl.DataFrame], None]
) -> list[Shaped | Refused]:
    """One outcome for each input. `keep` gets the rows as text, in chunks that `typed` takes."""
    check_steps(pipeline)
    shaper = _Shaper(inputs, pipeline)
    for chunk in shaper.chunks():
        keep(chunk)
    return [shaper.outcomes[item] for item in range(len(inputs))]


class _Shaper:
    """Small files wait to be shaped with their like. A large one goes alone, and streams."""

    def __init__(self, inputs: Sequence[Input], pipeline: Pipeline) -> None:
        self.outcomes: dict[int, Shaped | Refused] = {}
        self._inputs = inputs
        self._pipeline = pipeline
        self._transform = load_transform(pipeline)
        self._opened: dict[int, Opened] = {}

    def chunks(self) -> Iterator[pl.DataFrame]:
        waiting: dict[object, list[int]] = {}
        size = 0
        for item, (one, ahead) in enumerate(self._read_ahead()):
            try:
                self._opened[item] = opened = open_file(one.file, one.path, self._pipeline, ahead)
            except OSError:
                raise  # the machine's fault, not the file's
            except _FAULTS as error:
                self._refuse(item, error, readable=False)
                continue
            first = opened.tables[0]
            if self._transform or not first.is_small:
                yield from self._alone(item)
                continue
            likeness = (self._pipeline.overrides_for(one.file), tuple(first.headers.items()))
            waiting.setdefault(likeness, []).append(item)
            size += sum(table.cells for table in opened.tables)
            if size >= CHUNK_CELLS * 0.5:
                for items in waiting.values():
                    yield from self._together(items)
                waiting, size = {}, 0
        for items in waiting.values():
            yield from self._together(items)

    def _read_ahead(self) -> Iterator[tuple[Input, Delimited | None]]:
        for start in range(0, len(self._inputs), _FILES_AHEAD):
            some = self._inputs[start : start + _FILES_AHEAD]
            sources = read_ahead([(one.file, one.path) for one in some], self._pipeline)
            yield from zip(some, sources, strict=True)

    def _together(self, items: list[int]) -> Iterator[pl.DataFrame]:
        """When a try fails, each half gets its own, which finds a bad file in few tries."""
        if len(items) == 1:
            yield from self._alone(items[0])
            return
        try:
            chunks = list(self._tried(items))
        except _FAULTS:
            chunks = None
        if chunks is None:
            yield from self._together(items[: len(items) // 2])
            yield from self._together(items[len(items) // 2 :])
        else:
            yield from chunks

    def _alone(self, item: int) -> Iterator[pl.DataFrame]:
        try:
            yield from self._tried([item])
        except OSError:
            raise
        except _FAULTS as error:
            self._refuse(item, error, readable=not isinstance(error, Unreadable))

    def _tried(self, items: list[int]) -> Iterator[pl.DataFrame]:
        files = [
            File(item, self._opened[item].tables, self._inputs[item].sum_columns) for item in items
        ]
        in_memory = self._opened[items[0]].tables[0].is_small
        batch = Batch(files, self._pipeline, self._transform, in_memory)
        yield from batch.chunks()
        results = [batch.shaped(file) for file in files]
        for item, shaped in zip(items, results, strict=True):
            opened = self._opened.pop(item)
            self.outcomes[item] = replace(
                shaped,
                decided=opened.decided | dict(shaped.decided),
                notes=opened.notes + shaped.notes,
                trailer=opened.tables[-1].trailer,
            )

    def _refuse(self, item: int, error: BaseException, *, readable: bool) -> None:
        self._opened.pop(item, None)
        reason = str(error)
        if not isinstance(error, BadFile):
            stage = "shaped" if readable else "read, so it may be damaged"
            reason = (
                f"{self._inputs[item].file}: cannot be {stage} "
                f"({type(error).__name__}: {first_line(error)})."
            )
        self.outcomes[item] = Refused(reason, readable)
