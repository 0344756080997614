"""How far a sheet's values reach, and the limit on that. What a file declares is often wrong."""

from typing import cast

import polars as pl

from fileloop_assets.errors import BadFile
from fileloop_assets.readers.workbook.addresses import address
from fileloop_assets.readers.workbook.base import damaged
from fileloop_assets.settings.reading import Limits

# Three letters name no more columns than this, and no spreadsheet program has as many.
_MOST_COLUMNS = 18_278
# A range with fewer than one cell in a hundred filled is the work of a stray cell. It gets a
# tenth of the limit, since every later step pays for its empty cells.
_SPARSE, _SPARSE_WEIGHT = 100, 10


class Extent:
    """The rectangle from A1 around the cells seen so far."""

    def __init__(self, sheet: str, limits: Limits) -> None:
        self._sheet, self._limit = sheet, limits.sheet_cells
        self.height = self.width = self.count = 0

    def add(self, cells: pl.DataFrame) -> None:
        bottom, right = (cast(int, cells.get_column(name).max()) for name in ("row", "column"))
        self.reach(bottom, right, cells.height)

    def reach(self, bottom: int, right: int, count: int) -> None:
        self.height, self.width = max(self.height, bottom + 1), max(self.width, right + 1)
        self.count += count
        if self.width > _MOST_COLUMNS:
            raise damaged(f'sheet "{self._sheet}" has a cell in column {self.width:,}')
        if self.area > self._limit:
            raise self._too_large()
        if self.count > self.area:
            raise self.overlap()

    def finish(self) -> None:
        """Call after the last cell: only then is it known how empty the range is."""
        if self.cost > self._limit:
            raise self._too_large()

    @property
    def area(self) -> int:
        return self.height * self.width

    @property
    def cost(self) -> int:
        sparse = self.count * _SPARSE < self.area
        return self.area * (_SPARSE_WEIGHT if sparse else 1)

    def overlap(self) -> BadFile:
        return damaged(f'sheet "{self._sheet}" gives two values for one cell')

    def _too_large(self) -> BadFile:
        corner = address(self.height - 1, self.width - 1)
        return BadFile(
            f'sheet "{self._sheet}" has values all the way to {corner}, a range of {self.area:,} '
            "cells. Delete any stray cells to the right of the data or below it, or raise "
            f"limits.sheet_cells to at least {self.cost}."
        )
