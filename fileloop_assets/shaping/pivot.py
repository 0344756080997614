"""Row to column, each part on its own. Every source row is given a cell, and the cells gathered."""

from collections.abc import Mapping
from functools import reduce
from operator import or_

import polars as pl

from fileloop_assets.names import column_name
from fileloop_assets.settings.reading import Limits, Pivot
from fileloop_assets.shaping.aggregate import aggregated
from fileloop_assets.shaping.cells import Cells
from fileloop_assets.shaping.forms import MARKS
from fileloop_assets.shaping.reasons import quoted
from fileloop_assets.shaping.series import blanks, encoded, first_alike, positions
from fileloop_assets.shaping.views import Reading

_JOINT = "\x1f"
_SPELLINGS_PER_NAME = 20
_SPARSE = 8
_SMALL = 1_000_000


def pivoted(cells: Cells, reading: Reading, pivot: Pivot, limits: Limits) -> Cells:
    cells.need(pivot.names_from, "pivot.names_from")
    cells.need(pivot.values_from, "pivot.values_from")
    cells.need(pivot.index or (), "pivot.index")
    rest = [name for name in cells.columns if name not in pivot.names_from + pivot.values_from]
    labels = [name for name in rest if name in cells.parts[0].labels]
    index = [name for name in (rest if pivot.index is None else pivot.index) if name not in labels]

    rename = reading.rules.rename
    several = len(pivot.values_from) > 1
    spellings, codes = _names(cells, pivot, limits, {} if several else rename)
    new = {
        source: [
            rename.get(f"{source}_{one}", f"{source}_{one}") if several else one
            for one in spellings
        ]
        for source in pivot.values_from
    }
    _check_names(cells, pivot, new, [*index, *labels], codes)
    columns, firsts, lines = _lines(cells, index)
    height, size = len(firsts), len(firsts) * len(spellings)
    _check_size(cells, pivot, limits, height, len(spellings) * len(pivot.values_from))

    spots = codes * height + lines
    sources = blanks(size, pl.UInt32()).scatter(spots, positions(len(cells)))
    repeats = size - sources.null_count() < len(cells)
    if repeats and pivot.aggregate == "none":
        raise cells.bad(*_repeated(cells, pivot, index, spots))

    rows = cells.row.rechunk().gather(sources)  # gathering from one piece of memory is far faster
    rows_of: dict[str, pl.Series] = {}
    made_from: dict[str, str] = {}
    for source, names in new.items():
        if pivot.aggregate == "none":
            values = cells.columns[source].rechunk().gather(sources)
        else:
            values = aggregated(cells, reading, source, pivot.aggregate, spots, sources, repeats)
        for at, name in enumerate(names):
            columns[name] = values.slice(at * height, height)
            rows_of[name] = rows.slice(at * height, height)
            made_from |= {} if pivot.aggregate == "count" else {name: source}
    columns |= {name: cells.columns[name].gather(firsts) for name in labels}
    names_in = [
        [*index, *(names[code] for names in new.values() for code in own), *labels]
        for own in _codes_by_part(cells, codes, len(spellings))
    ]
    written = dict(zip(*new.values(), spellings.values(), strict=True)) if len(new) == 1 else {}
    part, row = cells.part.rechunk().gather(firsts), cells.row.rechunk().gather(firsts)
    return Cells(cells.parts, columns, part, row, rows_of, made_from, names_in, written)


def _names(
    cells: Cells, pivot: Pivot, limits: Limits, rename: Mapping[str, str]
) -> tuple[dict[str, str], pl.Series]:
    """The distinct names, each with its first spelling, and each row's position among them."""
    for name in pivot.names_from:
        if cells.columns[name].has_nulls():
            at = cells.columns[name].is_null().arg_true()[0]
            raise cells.bad(
                f"row {cells.row[at]} is blank in column {quoted(name)}, which pivot.names_from "
                "takes the new names from. Fill it in, or leave such rows out with filter.",
                at,
            )
    keys = cells.columns[pivot.names_from[0]]
    for name in pivot.names_from[1:]:
        keys = keys + _JOINT + cells.columns[name]
    # Ids would take seconds to name one by one, so a look at the first rows turns them away.
    many = keys.head(limits.pivot_columns * _SPELLINGS_PER_NAME * 2).n_unique()
    if many > limits.pivot_columns * _SPELLINGS_PER_NAME:
        _check_size(cells, pivot, limits, 1, keys.n_unique())
    distinct, codes = encoded(keys)
    spellings: dict[str, str] = {}
    places: dict[tuple[str, ...], int] = {}
    merged = []
    for key in distinct.to_list():
        pieces = [piece.lstrip(MARKS) for piece in key.split(_JOINT)]
        names = tuple(map(column_name, pieces))
        if renamed := rename.get("_".join(names)):
            names, pieces = (renamed,), [renamed]
        if names not in places:
            if (name := "_".join(names)) in spellings or not name:
                raise cells.bad(
                    f"the values of pivot.names_from do not give {quoted(name)} one meaning. "
                    "Make the names with columns.derive."
                )
            places[names], spellings[name] = len(places), "_".join(pieces)
        merged.append(places[names])
    if len(places) < len(merged):
        codes = pl.Series(merged, dtype=pl.UInt32).gather(codes)
    return spellings, codes


def _lines(cells: Cells, index: list[str]) -> tuple[dict[str, pl.Series], pl.Series, pl.Series]:
    """The result's index, where each of its rows first appears, and its row for each source row."""
    keys = [cells.columns[name].rechunk() for name in index]
    if len(cells.parts) > 1 or not keys:
        keys.append(cells.part.rechunk())
    # Rows with one key mostly stand together, and comparing neighbours is cheaper than hashing.
    changes = reduce(or_, (one.slice(1).ne_missing(one.head(-1)) for one in keys))
    starts = pl.concat([pl.Series([True]).head(len(cells)), changes], rechunk=True)
    heads = starts.arg_true()
    frame = pl.DataFrame({str(at): values for at, values in enumerate(keys)})
    frame = frame if len(heads) == len(cells) else frame[heads]
    lines = starts.cum_sum() - 1
    first = first_alike(frame)
    is_new = first == positions(len(first))
    if not is_new.all():
        frame, heads = frame.filter(is_new), heads.filter(is_new)
        lines = (is_new.cum_sum() - 1).gather(first).gather(lines)
    return {name: frame.to_series(at).alias("") for at, name in enumerate(index)}, heads, lines


def _codes_by_part(cells: Cells, codes: pl.Series, names: int) -> list[list[int]]:
    if len(cells.parts) == 1:
        return [list(range(names))]
    own: list[list[int]] = [[] for _ in cells.parts]
    for key in (cells.part * names + codes).unique(maintain_order=True).to_list():
        own[key // names].append(key % names)
    return own


def _check_names(
    cells: Cells, pivot: Pivot, new: dict[str, list[str]], kept: list[str], codes: pl.Series
) -> None:
    taken = set(kept)
    for names in new.values():
        for code, name in enumerate(names):
            if name in taken:
                at = (codes == code).arg_true()[0]
                raise cells.bad(
                    f"row {cells.row[at]} has {_key(cells, pivot, at)} in "
                    f"{quoted(pivot.names_from[0])}, which would make a second column "
                    f"{quoted(name)}. Give one of them another name with columns.rename or "
                    "columns.derive, or leave the rows out with filter.",
                    at,
                )
            taken.add(name)


def _check_size(cells: Cells, pivot: Pivot, limits: Limits, height: int, width: int) -> None:
    advice = f"Check that pivot.names_from {quoted(pivot.names_from[0])} is not an id, or raise"
    if width > limits.pivot_columns:
        raise cells.bad(
            f"the pivot would make {width:,} columns, and the limit is "
            f"{limits.pivot_columns:,}. {advice} limits.pivot_columns."
        )
    if height * width > limits.pivot_cells:
        raise cells.bad(
            f"the pivot would make {height:,} rows of {width:,} columns, and the limit is "
            f"{limits.pivot_cells:,} cells. {advice} limits.pivot_cells."
        )
    several = cells.parts[0].file != cells.parts[-1].file
    if several and height * width > max(_SMALL, _SPARSE * len(cells)):
        raise cells.bad("these files have too few names in common to be pivoted together.")


def _key(cells: Cells, pivot: Pivot, at: int) -> str:
    return " / ".join(quoted(cells.columns[name][at]) for name in pivot.names_from)


def _repeated(cells: Cells, pivot: Pivot, index: list[str], spots: pl.Series) -> tuple[str, int]:
    at = (~spots.is_first_distinct()).arg_true()[0]
    earlier = (spots == spots[at]).arg_true()[0]
    whose = ", ".join(f"{name} {quoted(cells.columns[name][at])}" for name in index)
    return (
        f"rows {cells.row[earlier]} and {cells.row[at]} both give {_key(cells, pivot, at)}"
        f"{' for ' if whose else ''}{whose}. Remove one, or set pivot.aggregate to combine them.",
        at,
    )
