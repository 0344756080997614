"""Rows of text on their way through the steps, and the tables that they come from."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol, Self

import polars as pl

from fileloop_assets.errors import BadFile
from fileloop_assets.shaping.reasons import listed, place, quoted

ROW = "row"


class Fault(NamedTuple):
    """A cell that holds an error. It matters only if its column is used."""

    column: str
    address: str
    what: str


class Part(Protocol):
    """One table: a text file, or one sheet of a workbook."""

    file: str
    sheet: str | None
    headers: dict[str, str]
    """Each column's name, with its spelling in the file."""
    labels: dict[str, str]
    faults: list[Fault]
    semicolons: bool

    @property
    def is_tidy(self) -> bool:
        """True if no cell given so far can need trimming or composing."""

    def blocks(self) -> Iterator[pl.DataFrame]:
        """At least one frame: ROW, then a String column for each header. Callable again."""


@dataclass(frozen=True)
class Cells:
    """Rows of one or more parts that have the same headers. A part's rows stay together."""

    parts: Sequence[Part]
    columns: dict[str, pl.Series]
    part: pl.Series
    """The position in `parts` of each row's part."""
    row: pl.Series
    """Each row's number in its file or sheet; 0 for a row that a transform made."""
    rows_of: Mapping[str, pl.Series] = field(default_factory=dict)
    """After a pivot, the row that each cell of a new column came from."""
    made_from: Mapping[str, str] = field(default_factory=dict)
    """After a pivot, the column that gave each new column its values."""
    names_in: Sequence[Sequence[str]] = ()
    """After a pivot, the columns that each part has; otherwise every part has them all."""
    spellings: Mapping[str, str] = field(default_factory=dict)
    """After a pivot, how the file spells the new columns' names."""

    def __len__(self) -> int:
        return len(self.row)

    def having(self, columns: dict[str, pl.Series]) -> Self:
        return replace(self, columns=columns)

    def only(self, mask: pl.Series) -> Self:
        if mask.all():
            return self
        columns = {name: values.filter(mask) for name, values in self.columns.items()}
        return replace(
            self, columns=columns, part=self.part.filter(mask), row=self.row.filter(mask)
        )

    def lengths(self) -> list[int]:
        """How many rows each part has."""
        if len(self.parts) == 1:
            return [len(self)]
        counts = dict(self.part.value_counts().rows())
        return [counts.get(at, 0) for at in range(len(self.parts))]

    def bad(self, problem: str, at: int | None = None) -> BadFile:
        """A refusal of the part that has the row at that position, or of the first part."""
        part = self.parts[0 if at is None else self.part[at]]
        return BadFile(f"{place(part.file, part.sheet)}: {problem}")

    def need(self, names: Sequence[str], setting: str) -> None:
        if missing := [name for name in names if name not in self.columns]:
            raise self.bad(
                f"there is no column {quoted(missing[0])}, which {setting} names. The columns "
                f"are: {listed(list(self.columns))}. If it has another name, use columns.rename."
            )


def joined(chunks: Sequence[Cells]) -> Cells:
    """Chunks with the same columns, as one."""
    if len(chunks) == 1:
        return chunks[0]

    def end_to_end(pieces: list[pl.Series]) -> pl.Series:
        return pl.concat(pieces, rechunk=False)

    names = chunks[0].columns
    return Cells(
        chunks[0].parts,
        {name: end_to_end([one.columns[name] for one in chunks]) for name in names},
        end_to_end([one.part for one in chunks]),
        end_to_end([one.row for one in chunks]),
    )
