"""Column to row."""

import polars as pl

from fileloop_assets.settings.reading import Unpivot
from fileloop_assets.shaping.cells import Cells
from fileloop_assets.shaping.declared import is_named
from fileloop_assets.shaping.reasons import listed, quoted


def unpivoted(cells: Cells, unpivot: Unpivot) -> Cells:
    """One row for each cell of the columns that turn, blank cells too, in reading order."""
    cells.need(unpivot.index, "unpivot.index")
    labels = cells.parts[0].labels
    free = [name for name in cells.columns if name not in unpivot.index and name not in labels]
    turn = [name for name in free if not unpivot.columns or is_named(name, unpivot.columns)]
    if not turn:
        raise cells.bad(
            f"unpivot finds no column to turn. The columns are: {listed(list(cells.columns))}. "
            "Check unpivot.columns and unpivot.index."
        )
    stay = list(unpivot.index or (name for name in free if name not in turn))
    for name in (unpivot.names_to, unpivot.values_to):
        if name in stay or name in labels:
            raise cells.bad(
                f"there is a column {quoted(name)} already. "
                "Set unpivot.names_to and unpivot.values_to to other names."
            )
    positions = pl.int_range(len(cells) * len(turn), dtype=pl.UInt32, eager=True).alias("")
    line, column = positions // len(turn), positions % len(turn)
    values = pl.concat([cells.columns[name] for name in turn], rechunk=True)
    columns = {
        **{name: cells.columns[name].gather(line) for name in stay},
        unpivot.names_to: pl.Series(turn).gather(column),
        unpivot.values_to: values.gather(column * len(cells) + line),
        **{
            name: one.gather(line)
            for name, one in cells.columns.items()
            if name in labels and name not in stay
        },
    }
    return Cells(cells.parts, columns, cells.part.gather(line), cells.row.gather(line))
