"""The limit on how far a sheet's values reach. calamine makes room for the whole rectangle."""

from fileloop_assets.errors import BadFile
from fileloop_assets.readers.workbook.addresses import column_letters
from fileloop_assets.settings.reading import Limits

# A range with fewer than one cell in ten filled is the work of a stray cell. It gets a tenth of
# the limit, since every later step pays for its empty cells.
_SPARSE = 10


def cost(height: int, width: int, filled: int) -> int:
    area = height * width
    return area * _SPARSE if filled * _SPARSE < area else area


def check_extent(sheet: str, height: int, width: int, filled: int, limits: Limits) -> None:
    if (needed := cost(height, width, filled)) > limits.sheet_cells:
        raise BadFile(
            f'sheet "{sheet}" has values all the way to {column_letters(width - 1)}{height}, a '
            f"range of {height * width:,} cells. Delete any stray cells to the right of the data "
            f"or below it, or raise limits.sheet_cells to at least {needed}."
        )
