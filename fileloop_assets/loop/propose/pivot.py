"""Tells long key/value tables from ordinary ones, by their headers and the grid they fill."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from fileloop_assets.loop.propose.text import Setting
from fileloop_assets.readers import looks
from fileloop_assets.shaping.reasons import quoted

_KEY = frozenset(
    (
        *("key", "metric", "measure", "indicator", "attribute", "variable", "parameter", "kpi"),
        *("field", "property", "statistic", "kennzahl", "merkmal", "indicateur", "indicador"),
        *("指标", "指標", "科目", "属性", "项目", "項目"),
    )
)
_VALUE = frozenset(
    ("value", "val", "reading", "wert", "valeur", "valor", "值", "値", "数值", "数値", "指标值")
)
_UNIT = frozenset(("unit", "units", "uom", "einheit", "unité", "unidad", "单位", "単位"))
_MOST_KEYS = 200
_KINDS_FROM_ROWS = 500
_LEAST_FILL = 0.5


class _Layout(NamedTuple):
    rows_by: list[str]
    names: list[str]
    value: str
    evident: bool
    """Whether the table is plainly key/value. Sales by shop and item fill a grid too."""


def pivot_settings(frames: Sequence[pl.DataFrame]) -> tuple[list[Setting], list[str]]:
    """The pivot that the sampled files, read as text, call for or allow, and what is left open."""
    frames = [frame for frame in frames if frame.height]
    if not frames:
        return [], []
    usual = Counter(frozenset(frame.columns) for frame in frames).most_common(1)[0][0]
    alike = [frame for frame in frames if set(frame.columns) == usual]
    layouts = [_layout(alike, key) for key in reversed(alike[0].columns)]
    layout = max(filter(None, layouts), key=_rank, default=None)
    if layout is None:
        return [], []
    repeats = [_distinct(frame, layout.rows_by + layout.names) < frame.height for frame in alike]
    doubt = _doubt(layout, frames, alike, all(repeats))
    if not layout.evident and (doubt or any(repeats)):
        return [], []
    settled = layout.evident and not doubt
    names = [_literal(name) for name in layout.names]
    settings = [
        Setting("pivot.index", [*map(_literal, layout.rows_by)], "these make one row", settled),
        Setting(
            "pivot.names_from",
            names if len(names) > 1 else names[0],
            "each of its values becomes a column",
            settled,
        ),
        Setting("pivot.values_from", _literal(layout.value), settled=settled),
    ]
    if any(repeats):
        why = "or mean, min, max, count, first, last"
        settings.append(Setting("pivot.aggregate", "sum", why, settled=False))
    if settled:
        return settings, []
    key = quoted(layout.names[0])
    doubt = doubt or "the table makes sense as it is"
    return settings, [f"Each {key} could become a column, but {doubt}. The pivot is left open."]


def _rank(layout: _Layout) -> tuple[bool, bool]:
    return layout.evident, _is_called(layout.names[0], _KEY)


def _layout(frames: Sequence[pl.DataFrame], key: str) -> _Layout | None:
    columns = frames[0].columns
    units = [name for name in columns if name in _UNIT]
    rest = [name for name in columns if name != key and name not in units]
    values = [name for name in rest if _is_called(name, _VALUE)]
    after = [name for name in columns[columns.index(key) + 1 :] if name not in units]
    if key in units or _is_called(key, _VALUE) or len(values or after) != 1:
        return None
    [value] = values or after
    index = [name for name in rest if name != value]
    keys = pl.concat([frame[key] for frame in frames]).drop_nulls().unique()
    if not 1 < len(keys) <= _MOST_KEYS:
        return None
    are_words = all(looks.kind(text) == looks.WORD for text in keys)
    named = _is_called(key, _KEY) and are_words
    lines = [_distinct(frame, index) for frame in frames]
    cells = sum(_distinct(frame, [*index, key]) for frame in frames)
    room = sum(count * frame[key].n_unique() for count, frame in zip(lines, frames, strict=True))
    if cells == sum(lines) or (cells < room * _LEAST_FILL and not (named and values)):
        return None
    if not index and not named:
        return None
    # A unit that goes with its key joins the new name. Any other is part of the row.
    fixed = [
        unit
        for unit in units
        if any(frame[unit].n_unique() > 1 for frame in frames)
        and all(_distinct(frame, [key, unit]) == frame[key].n_unique() for frame in frames)
        and not any(frame[unit].has_nulls() for frame in frames)
    ]
    index = [name for name in columns if name in index or (name in units and name not in fixed)]
    # In `product, shop, value` nothing says that the shops are meant as columns.
    generic = value in _VALUE and key.rpartition("_")[2] in ("name", "item", "type", "label")
    evident = named or (are_words and (generic or _kinds_follow_keys(frames[0], key, value)))
    return _Layout(index, [key, *fixed], value, evident)


def _doubt(
    layout: _Layout, frames: Sequence[pl.DataFrame], alike: Sequence[pl.DataFrame], repeats: bool
) -> str | None:
    """Why the pivot cannot be set without asking."""
    needed = {layout.names[0], layout.value}
    others = [frame for frame in frames if set(frame.columns) != set(alike[0].columns)]
    if len(others) >= len(alike) or any(needed <= set(frame.columns) for frame in others):
        return "the files differ in their other columns"
    if repeats:
        return "rows repeat it, and only you can choose a pivot.aggregate to combine them"
    columns = alike[0].columns
    late = columns[columns.index(layout.names[0]) :]
    for name in (name for name in layout.rows_by if name in late):
        rest = [one for one in layout.rows_by if one != name]
        splits = any(_distinct(one, layout.rows_by) > _distinct(one, rest) for one in alike)
        if splits and all(_distinct(one, [*rest, *layout.names]) == one.height for one in alike):
            return f"{quoted(name)} varies with it, so it would split the rows or be lost"
    return None


def _kinds_follow_keys(frame: pl.DataFrame, key: str, value: str) -> bool:
    """Whether one key always has numbers and another always dates or words."""
    kinds: dict[str, list[str]] = {}
    pairs = pl.DataFrame([frame[key], frame[value]]).head(_KINDS_FROM_ROWS)
    for name, text in (pair for pair in pairs.rows() if all(pair)):
        if (kind := looks.kind(text)) != looks.NOTHING:
            kinds.setdefault(name, []).append(looks.NUMBER if kind == looks.YEAR else kind)
    steady = {own[0] for own in kinds.values() if len(own) > 1}
    return len(steady) > 1 and all(len(set(own)) == 1 for own in kinds.values())


def _distinct(frame: pl.DataFrame, names: Sequence[str]) -> int:
    # Not `select`, which takes some names for patterns.
    return pl.DataFrame([frame[name] for name in names]).n_unique() if names else 1


def _is_called(name: str, words: frozenset[str]) -> bool:
    """`metric`, `metrics`, `metric_name` and `sales_metric` all count as `metric`."""
    last = name.removesuffix("name").removesuffix("名称").strip("_").rpartition("_")[2]
    # A customer_key is an id.
    return (last in words or last.removesuffix("s") in words) and not name.endswith("_key")


def _literal(name: str) -> str:
    """Settings would expand `${x}`. A full-width dollar sign names the same column."""
    return name.replace("${", "＄{")
