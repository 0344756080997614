"""Names that a database can hold, for tables and columns that may be called anything."""

import hashlib
from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import NamedTuple

BOOK = "_fileloop"


@dataclass(frozen=True)
class NameRules:
    """What one database makes of names."""

    most_bytes: int | None = None
    fold: Callable[[str], str] = str
    """Two column names with the same fold are one name to the database."""
    allows: Callable[[str], bool] = lambda character: True
    reserved: frozenset[str] = frozenset()

    def stored(self, name: str, taken: Container[str] = ()) -> str:
        """The name itself where it can be, else its start and a hash of the whole.

        `taken` holds the folds of the names in use.
        """
        plain = "".join(one if one != "\0" and self.allows(one) else "_" for one in name)
        fits = self.most_bytes is None or len(plain.encode()) <= self.most_bytes
        stored, seed = name, name
        usable = fits and plain == name and name not in self.reserved
        while not usable or self.fold(stored) in taken:
            seed = hashlib.sha256(seed.encode()).hexdigest()[:8]
            room = None if self.most_bytes is None else self.most_bytes - len(seed) - 1
            stored = f"{plain.encode()[:room].decode(errors='ignore')}_{seed}"
            usable = True
        return stored


class Tables(NamedTuple):
    """The names of one pipeline's tables."""

    rows: str
    history: str
    outranked: str


def tables_for(table: str, rules: NameRules) -> Tables:
    return Tables(*(rules.stored(table + ending) for ending in ("", "_files", "_outranked")))


def ascii_lower(name: str) -> str:
    return name.encode().lower().decode()
