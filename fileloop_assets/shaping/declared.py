"""Column names in settings that may be globs, and the types that `columns.types` declares."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from fileloop_assets.records import ColumnType


def is_named(name: str, globs: Iterable[str]) -> bool:
    """Whether a name is listed. `*` and `?` are wild; brackets, common in headers, are not."""
    return any(fnmatchcase(name, glob.replace("[", "[[]")) for glob in globs)


def declared_type(name: str, types: Mapping[str, ColumnType]) -> ColumnType | None:
    """The type under the column's own name, else under the first glob that fits it."""
    if name in types:
        return types[name]
    return next((kind for glob, kind in types.items() if is_named(name, [glob])), None)
