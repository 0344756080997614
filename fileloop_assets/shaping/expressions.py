"""`filter` and `columns.derive`: SQL expressions that polars evaluates on typed values."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import polars as pl

from fileloop_assets.names import column_name
from fileloop_assets.records import BLANK, ColumnType
from fileloop_assets.shaping.cast import converted
from fileloop_assets.shaping.cells import Cells, joined
from fileloop_assets.shaping.reasons import first_line, quoted
from fileloop_assets.shaping.series import blanks
from fileloop_assets.shaping.views import Reading, View, own_type, to_text

Chunks = Callable[[], Iterator[Cells]]


class Sql(NamedTuple):
    text: str
    names: dict[str, str]
    """The columns that it uses: each spelling in the SQL, with the column's name."""
    row_by_row: bool


@cache
def parsed(text: str) -> Sql:
    """Raises a polars error unless the text is one SQL expression."""
    expression = pl.sql_expr(text)
    names = {spelling: column_name(spelling) for spelling in expression.meta.root_names()}
    meta = expression.meta
    try:
        row_by_row = meta.is_literal() or meta.is_row_separable(
            schema=dict.fromkeys(names, pl.Null)
        )
    except pl.exceptions.PolarsError:
        row_by_row = False  # which is right for any expression, and only costs more
    return Sql(text, names, row_by_row)


def derived(chunks: Chunks, reading: Reading, name: str, text: str) -> Chunks:
    def added(cells: Cells, results: list[tuple[pl.Series, pl.Series]]) -> Cells:
        texts = _in_order([(at, to_text(values)) for at, values in results])
        return cells.having({**cells.columns, name: texts})

    return _step(chunks, reading, parsed(text), f"columns.derive.{name}", added)


def filtered(chunks: Chunks, reading: Reading, text: str) -> Chunks:
    def kept(cells: Cells, results: list[tuple[pl.Series, pl.Series]]) -> Cells:
        if any(values.dtype not in (pl.Boolean, pl.Null) for _, values in results):
            raise cells.bad("filter must give true or false for each row, as `qty > 0` does.")
        mask = _in_order([(at, values.cast(pl.Boolean)) for at, values in results])
        return cells.only(mask.fill_null(False))

    return _step(chunks, reading, parsed(text), "filter", kept)


def _step(
    chunks: Chunks,
    reading: Reading,
    sql: Sql,
    setting: str,
    apply: Callable[[Cells, list[tuple[pl.Series, pl.Series]]], Cells],
) -> Chunks:
    names = list(dict.fromkeys(sql.names.values()))

    def checked() -> Iterator[Cells]:
        for cells in chunks():
            cells.need(names, setting)
            yield cells

    # Types come from every value, so a file too large to hold is read once for them first.
    view = cache(lambda: reading.view(checked(), names))

    def run() -> Iterator[Cells]:
        found = view()
        for cells in chunks() if sql.row_by_row else [joined(list(chunks()))]:
            yield apply(cells, list(_results(cells, found, sql, setting)))

    return run


def _results(
    cells: Cells, view: View, sql: Sql, setting: str
) -> Iterator[tuple[pl.Series, pl.Series]]:
    """Positions and values, for each set of parts whose columns have the same types."""
    if not len(cells):
        yield cells.row, blanks(0, pl.Null())
        return
    alike: dict[object, list[int]] = {}
    for at, columns in enumerate(view.columns):
        alike.setdefault(
            tuple(map(own_type, columns.values())) if sql.row_by_row else at, []
        ).append(at)
    for parts in alike.values():
        theirs = cells.part.is_in(parts)
        if theirs.any():
            some = cells.having({name: cells.columns[name] for name in sql.names.values()})
            yield theirs.arg_true(), _evaluated(some.only(theirs), view, parts, sql, setting)


def _evaluated(cells: Cells, view: View, parts: list[int], sql: Sql, setting: str) -> pl.Series:
    columns = view.columns[parts[0]]
    own = {name: own_type(column) for name, column in columns.items()}
    inferred = [name for name, column in columns.items() if not column.spelling.declared]
    # `month = '01'` must work in October too, where the months happen to look like numbers.
    as_text = [[], *([name] for name in inferred), inferred]
    problem = ""
    for names in as_text:
        types = own | dict.fromkeys(names, "text")
        try:
            return _selected(cells, view, parts, sql, types)
        except pl.exceptions.PolarsError as error:
            problem = problem or first_line(error)
    held = ", ".join(f"{quoted(name)} is {kind}" for name, kind in own.items())
    raise cells.bad(
        f"{setting} cannot be worked out: {problem}. Here {held}. "
        "Set columns.types or read.null_values, or use TRY_CAST.",
        0,
    )


def _selected(
    cells: Cells, view: View, parts: list[int], sql: Sql, types: dict[str, ColumnType]
) -> pl.Series:
    values = converted(cells.columns, types, cells.part, {at: view.columns[at] for at in parts})
    values |= {name: blanks(len(cells), pl.Null()) for name in types if types[name] == BLANK}
    named = {spelling: values[name] for spelling, name in sql.names.items()}
    frame = pl.DataFrame(named or {"row": cells.row})  # count(*) needs rows to count
    result = frame.sql(f"SELECT ({sql.text}\n) AS result FROM self").to_series()
    return result if len(result) == len(cells) else result.new_from_index(0, len(cells))


def _in_order(results: list[tuple[pl.Series, pl.Series]]) -> pl.Series:
    values = pl.concat([values.alias("") for _, values in results])
    if len(results) == 1:
        return values
    return values.gather(pl.concat([at for at, _ in results]).arg_sort())
