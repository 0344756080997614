"""Takes files from bytes to typed rows, as a run does, without a ledger or a target."""

import io
from dataclasses import dataclass
from datetime import date, datetime, time

import openpyxl

from fileloop_assets.loop.shape import Input, shape_files
from fileloop_assets.shaping.cast import typed
from fileloop_assets.shaping.outcomes import ITEM, Refused
from fileloop_assets.shaping.settle import settle
from fileloop_assets_tests.pipelines import make_pipeline


@dataclass
class Loaded:
    types: dict
    rows: list
    refused: dict
    notes: tuple
    shaped: dict
    chunks: int

    def column(self, name):
        return [row[list(self.types).index(name)] for row in self.rows]


def load(folder, files, *, stored=None, fixed=(), exact=True, sums=(), **settings):
    """`files` maps names to text or bytes; a lone text is the file `a.csv`."""
    files = files if isinstance(files, dict) else {"a.csv": files}
    inputs = []
    for at, (name, content) in enumerate(files.items()):
        path = folder / f"kept{at}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        inputs.append(Input(name, path, sums))
    pipeline = make_pipeline(folder, **settings)
    chunks = []
    outcomes = dict(zip(files, shape_files(inputs, pipeline, chunks.append), strict=True))
    refused = {name: one.reason for name, one in outcomes.items() if isinstance(one, Refused)}
    waiting = {name: (name, one) for name, one in outcomes.items() if name not in refused}
    settled = settle(
        stored or {}, waiting, pipeline, fixed=frozenset(fixed), widens_exactly=lambda _: exact
    )
    refused |= settled.refused
    shaped = {at: outcomes[name] for at, name in enumerate(files) if name not in refused}
    rows = [row for chunk in chunks for row in typed(chunk, shaped, settled.columns).to_dicts()]
    rows.sort(key=lambda row: row[ITEM])
    assert len(rows) == sum(one.rows for one in shaped.values())
    return Loaded(
        dict(settled.columns),
        [tuple(map(row.get, settled.columns)) for row in rows],
        refused,
        (*(note for one in shaped.values() for note in one.notes), *settled.notes),
        outcomes,
        len(chunks),
    )


def good(folder, files, **settings):
    loaded = load(folder, files, **settings)
    assert loaded.refused == {}
    return loaded


def refusal(folder, files, **settings):
    [(name, reason)] = load(folder, files, **settings).refused.items()
    assert reason.startswith(name)
    assert "cannot be" not in reason or "worked out" in reason, "an exception gave this reason"
    return reason


def one_column(*values):
    """A file whose column `v` holds those texts."""
    return "k,v\n" + "".join(f'r{at},"{value}"\n' for at, value in enumerate(values))


def workbook(*rows, merged=(), hidden=(), **sheets):
    """An xlsx file. Rows given by position make up the sheet "Data"."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, content in (sheets or {"Data": rows}).items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for number, row in enumerate(content, 1):
            for column, value in enumerate(row, 1):
                cell = sheet.cell(number, column, value)
                if type(value) in _FORMATS:
                    cell.number_format = _FORMATS[type(value)]
        for block in merged:
            sheet.merge_cells(block)
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()


_FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss"}
