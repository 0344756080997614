"""What shaping says about a file. These records are picklable and need no polars to be read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal

from fileloop_assets.records import Columns
from fileloop_assets.shaping.forms import Tally
from fileloop_assets.shaping.profiles import Profile

ITEM = "_item"
"""The column that ties each row of a chunk to its file: the file's position in its batch."""


@dataclass(frozen=True, slots=True)
class Shaped:
    """A file that was read and shaped. Its rows are still text."""

    rows_in: int
    """Data rows as read, before any filter or pivot."""
    rows: int
    columns: Mapping[str, Profile]
    """Each column in order, with what its values allow. Files that agree share one mapping."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """The values of the from_path and from_cells columns, where one holds for the whole file."""
    decided: Mapping[str, str] = field(default_factory=dict)
    """What the file settled, for people: separator, header row, sheet, decimal mark."""
    notes: tuple[str, ...] = ()
    """What the user should be told although the file loads, such as sheets left unread."""
    preview: tuple[tuple[str | None, ...], ...] = ()
    """The first `preview_rows` rows of the first PREVIEW_COLUMNS columns."""
    trailer: str | None = None
    """The last line as written, when `read.trailer` took it off."""
    sums: Mapping[str, Decimal] = field(default_factory=dict)
    """The exact sums, over the rows as read, of the columns that were asked for."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """Under `target.as_written`, each column's name as the file spells it."""
    examples: Mapping[str, tuple[Tally, ...]] = field(default_factory=dict)
    """For messages: the first value of each form, in columns that are not just plain numbers."""


PREVIEW_COLUMNS = 12


@dataclass(frozen=True, slots=True)
class Refused:
    """A file that cannot be loaded. The reason starts with the file's name."""

    reason: str
    readable: bool
    """True if the bytes were read and a later step refused them."""


@dataclass(frozen=True)
class Settled:
    """The table's columns once the waiting files are in."""

    columns: Columns
    refused: Mapping[str, str]
    """The files that do not fit, by the key they were given under, each with its reason."""
    notes: tuple[str, ...]
    """Columns that are new, missing, widened, or text because of a few stray values."""
