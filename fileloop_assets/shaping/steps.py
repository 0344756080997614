"""The steps between reading and typing, in their one order."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

import polars as pl

from fileloop_assets.errors import BadFile
from fileloop_assets.names import column_name
from fileloop_assets.settings.model import Pipeline
from fileloop_assets.shaping.cast import converted
from fileloop_assets.shaping.cells import Cells, Part, joined
from fileloop_assets.shaping.declared import is_named
from fileloop_assets.shaping.expressions import Chunks, derived, filtered, parsed
from fileloop_assets.shaping.pivot import pivoted
from fileloop_assets.shaping.reasons import first_line, listed, place, quoted
from fileloop_assets.shaping.series import blanks
from fileloop_assets.shaping.stack import stacked
from fileloop_assets.shaping.unpivot import unpivoted
from fileloop_assets.shaping.views import Reading, own_type, to_text

Transform = Callable[[pl.DataFrame], object]


def reading_of(parts: Sequence[Part], pipeline: Pipeline, in_memory: bool) -> Reading:
    """Like parts as read: renamed, and with their labels as columns."""
    read, rules = pipeline.rules_for(parts[0].file)
    names = _renamed(parts[0], rules.rename)
    labels = {
        name: pl.Series([part.labels[name] or None for part in parts], dtype=pl.String)
        for name in parts[0].labels
    }

    def as_read() -> Iterator[Cells]:
        for cells in stacked(parts, read, pipeline.target.as_written):
            columns = dict(zip(names, cells.columns.values(), strict=True))
            yield cells.having(
                columns | {name: one.gather(cells.part) for name, one in labels.items()}
            )

    return Reading(parts, read, rules, _held(as_read) if in_memory else as_read)


def _held(chunks: Chunks) -> Chunks:
    once = cache(lambda: list(chunks()))
    return lambda: iter(once())


def _renamed(part: Part, rename: dict[str, str]) -> list[str]:
    names: dict[str, str] = {}
    for name in part.headers:
        new = rename.get(name, name)
        if new in names or new in part.labels:
            other = f"column {quoted(names[new])}" if new in names else "the settings"
            raise BadFile(
                f"{place(part.file, part.sheet)}: column {quoted(name)} and {other} both give "
                f"the name {quoted(new)}. Give one another name in columns.rename."
            )
        names[new] = name
    return list(names)


def shaped_cells(
    chunks: Chunks, reading: Reading, pipeline: Pipeline, transform: Transform | None
) -> Iterator[Cells]:
    """The parts' rows after every step, still as text."""
    rules = reading.rules
    _check_faults(reading, pipeline)
    for name, text in rules.derive.items():
        chunks = derived(chunks, reading, name, text)
    if pipeline.filter:
        chunks = filtered(chunks, reading, pipeline.filter)
    stream = (_without(cells, rules.drop) for cells in chunks())
    if unpivot := pipeline.unpivot:
        stream = (unpivoted(cells, unpivot) for cells in stream)
    if not pipeline.pivot and not transform:
        yield from stream
        return
    whole = joined(list(stream))
    if pipeline.pivot:
        whole = _without(pivoted(whole, reading, pipeline.pivot, pipeline.limits), rules.drop)
    if transform:
        whole = _transformed(whole, reading, transform)
    yield whole


def _without(cells: Cells, drop: tuple[str, ...]) -> Cells:
    if not drop:
        return cells
    columns = {name: one for name, one in cells.columns.items() if not is_named(name, drop)}
    names_in = [[name for name in names if name in columns] for names in cells.names_in]
    return replace(cells, columns=columns, names_in=names_in)


def _check_faults(reading: Reading, pipeline: Pipeline) -> None:
    rules, pivot, unpivot = reading.rules, pipeline.pivot, pipeline.unpivot
    texts = [*rules.derive.values(), *([pipeline.filter] if pipeline.filter else [])]
    computed = {name for text in texts for name in parsed(text).names.values()}

    def is_used(name: str) -> bool:
        if name in computed or is_named(name, rules.drop):
            return name in computed
        if unpivot:
            chosen = unpivot.index and unpivot.columns
            return not chosen or name in unpivot.index or is_named(name, unpivot.columns)
        if pivot and pivot.index is not None:
            return name in pivot.index + pivot.names_from + pivot.values_from
        return True

    for part in reading.parts:
        for fault in part.faults:
            if is_used(rules.rename.get(fault.column, fault.column)):
                raise BadFile(
                    f"{place(part.file, part.sheet)}: cell {fault.address}, in column "
                    f"{quoted(fault.column)}, holds {fault.what}. Correct and save the workbook, "
                    "leave the column out with columns.drop, or set read.error_cells to blank."
                )


def _transformed(cells: Cells, reading: Reading, transform: Transform) -> Cells:
    """The user's function on one part. A column that it leaves alone keeps its text as written."""
    view = reading.view([cells], list(cells.columns))
    types = {name: own_type(column) for name, column in view.columns[0].items()}
    given = converted(cells.columns, types, cells.part, {0: view.columns[0]})
    try:
        result = transform(pl.DataFrame(given))
        result = result.collect() if isinstance(result, pl.LazyFrame) else result
        if not isinstance(result, pl.DataFrame):
            raise TypeError(f"it must return a polars frame, not {type(result).__name__}")
        made = {column_name(one.name): one for one in result.get_columns()}
        if len(made) < result.width or "" in made:
            raise ValueError(f"each column needs a name of its own: {listed(result.columns)}")
        same = [
            name
            for name, one in made.items()
            if name in given and one.equals(given[name], check_dtypes=True)
        ]
        columns = {
            name: cells.columns[name] if name in same else to_text(one)
            for name, one in made.items()
        }
    except (Exception, SystemExit) as error:
        raise cells.bad(
            f"transform failed with {type(error).__name__}: {first_line(error)}."
        ) from None
    zeros = blanks(result.height, pl.UInt32()).fill_null(0)
    rows_of = {name: cells.rows_of.get(name, cells.row) for name in same}
    return Cells(cells.parts, columns, zeros, zeros, rows_of, cells.made_from, (), cells.spellings)
