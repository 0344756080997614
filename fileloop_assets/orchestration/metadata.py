"""What the UI shows about a partition and about the summary."""

import re
from collections.abc import Sequence
from typing import Any

import dagster as dg

from fileloop_assets.loop.history import as_time
from fileloop_assets.loop.opened import Loop
from fileloop_assets.loop.sync import Report
from fileloop_assets.loop.verdict import verdict
from fileloop_assets.names import FILE_COLUMN
from fileloop_assets.orchestration.event_log import Markdown
from fileloop_assets.orchestration.keys import asset_keys
from fileloop_assets.shaping.outcomes import PREVIEW_COLUMNS, Shaped
from fileloop_assets.state.files import FileRecord

MOST_LINES = 200
_MOST_NAMES = 100
_LONGEST_CELL = 80
_MARKUP = re.compile(r"[\\`*_\[\]<>()#!|~&$:@](?<![^\W_]_(?=[^\W_]))")
"""An underscore between letters or digits means nothing in Markdown."""
_CELL_END = "\0"

Metadata = dict[str, Any]


def raw_metadata(loop: Loop, record: FileRecord) -> Metadata:
    metadata: Metadata = {"path": loop.source.address(record.file), "size": record.size}
    if last := record.last:
        modified = f"{as_time(last.modified):%F %T} UTC"
        metadata |= {"size": last.size, "modified": modified, "hash": last.hash}
        metadata["version"] = last.number
    return metadata


def pivoted_metadata(record: FileRecord, shaped: Shaped | None) -> Metadata:
    state, rows, reason = verdict(record)
    metadata: Metadata = {"file": record.file, "rows_out": rows}
    if state in ("skipped", "retracted"):
        metadata["state"] = state
    if reason and state != "waiting":
        metadata["note"] = reason
    if shaped:
        names = list(shaped.columns)
        more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
        metadata |= {"rows_in": shaped.rows_in, "rows_out": shaped.rows}
        metadata["columns"] = ", ".join(names[:_MOST_NAMES]) + more
        metadata["read_as"] = "; ".join(f"{what}: {how}" for what, how in shaped.decided.items())
        if shaped.preview:
            rows_shown = [[cell and cell[:_LONGEST_CELL] for cell in row] for row in shaped.preview]
            metadata["preview"] = _table(names[:PREVIEW_COLUMNS], rows_shown)
    return metadata


def summary_metadata(loop: Loop, report: Report, table_rows: int) -> Metadata:
    pivoted = asset_keys(loop.pipeline.name)[1]
    columns = loop.book.pipeline.columns
    verdicts = {file: verdict(record) for file, record in loop.book.files.items()}
    not_loaded = [(file, v.state, v.reason) for file, v in verdicts.items() if v.state != "loaded"]
    not_loaded.sort(key=lambda row: (row[1] != "failed", row[1] != "waiting", row[0]))
    schema = {**columns, FILE_COLUMN: "text"}
    metadata: Metadata = {
        "dagster/row_count": table_rows,
        "dagster/table_name": loop.pipeline.table,
        "dagster/column_schema": dg.TableSchema([dg.TableColumn(*one) for one in schema.items()]),
        "dagster/column_lineage": dg.TableColumnLineage(
            {name: [dg.TableColumnDep(pivoted, name)] for name in columns}
        ),
        "target": loop.target.address(),
        "files_loaded": len(verdicts) - len(not_loaded),
        "files_not_loaded": len(not_loaded),
        "this_run": _changes(report),
    }
    if report.notes:
        metadata["column_changes"] = markdown_list(report.notes)
    if not_loaded:
        metadata["not_loaded"] = dg.MetadataValue.md(
            _table(["file", "state", "reason"], not_loaded)
        )
    return metadata


def markdown_list(lines: Sequence[str]) -> dg.MetadataValue[str]:
    shown = "\n".join(f"- {_as_text(line)}" for line in lines[:MOST_LINES])
    return dg.MetadataValue.md(shown + _rest(len(lines)))


def _table(names: Sequence[str], rows: Sequence[Sequence[str | None]]) -> Markdown:
    """The cells are made safe as one text, since thousands of partitions each have a table."""
    cells = [cell or "" for row in (names, *rows[:MOST_LINES]) for cell in row]
    if (joined := _CELL_END.join(cells)).count(_CELL_END) >= len(cells):
        joined = _CELL_END.join(cell.replace(_CELL_END, "") for cell in cells)
    cells, width = _as_text(joined).split(_CELL_END), len(names)
    lines = [f"| {' | '.join(cells[at : at + width])} |" for at in range(0, len(cells), width)]
    lines.insert(1, "|" + "---|" * width)
    return Markdown("\n".join(lines) + _rest(len(rows)))


def _changes(report: Report) -> dg.MetadataValue[str]:
    kinds = report.published.changes() if report.published else {}
    rows = [(file, kind, str(n)) for kind, files in kinds.items() for file, n in files.items()]
    if not rows:
        return dg.MetadataValue.text("No rows changed.")
    return dg.MetadataValue.md(_table(["file", "change", "rows"], rows))


def _as_text(text: str) -> str:
    """Users' text, safe from being taken for Markdown, HTML or a link."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split())).replace("www.", r"www\.")


def _rest(count: int) -> str:
    return f"\n\nAnd {count - MOST_LINES:,} more: see `fileloop status`." * (count > MOST_LINES)
