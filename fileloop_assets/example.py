"""The bundled example: four months of sales reports that all repeat the same stores and metrics."""

import csv
from pathlib import Path

EXAMPLE_FOLDER = "fileloop-demo"

_SETTINGS = r"""pipelines:
  sales:
    source:
      url: inbox
      settle_seconds: 1
    columns:
      from_path: 'sales_(?P<month>\d{4}-\d{2})'
    pivot:
      index: [store]
      names_from: metric
      values_from: value
    target:
      url: duckdb:///warehouse.duckdb
"""
_HEADER = ["Store", "Metric", "Value"]
_STORES = {"Leeds": 1200, "York": 950, "Bath": 700}


def write_example(folder: Path) -> Path:
    """Write the example unless it is there already, and return its settings file."""
    settings = folder / "fileloop.yaml"
    if not settings.exists():
        inbox = folder / "inbox"
        inbox.mkdir(parents=True, exist_ok=True)
        _write_workbook(inbox / "sales_2026-01.xlsx", _rows(1))
        _write_workbook(inbox / "sales_2026-02.xlsx", _rows(2))
        _write_csv(inbox / "sales_2026-03.csv", _rows(3), ",")
        _write_csv(inbox / "sales_2026-04.csv", _rows(4), ";")
        settings.write_text(_SETTINGS, "utf-8")
    return settings


def _rows(month: int) -> list[list[object]]:
    rows: list[list[object]] = []
    for store, size in _STORES.items():
        rows.append([store, "Revenue", size + 50 * month])
        rows.append([store, "Cost", size * 3 // 5 + 20 * month])
        if month >= 3:
            rows.append([store, "Returns", size // 100 + month])
    return rows


def _write_workbook(path: Path, rows: list[list[object]]) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet("Sales")
        for at, row in enumerate([["Monthly sales report"], [], _HEADER, *rows]):
            sheet.write_row(at, 0, row)


def _write_csv(path: Path, rows: list[list[object]], separator: str) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([_HEADER, *rows])
