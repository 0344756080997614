"""The one rule that names every column, in files and in settings alike."""

import unicodedata
from functools import lru_cache

FILE_COLUMN = "_file"
SHEET_COLUMN = "_sheet"
VERSION_COLUMN = "_version"


@lru_cache(maxsize=16_384)
def column_name(text: str) -> str:
    """NFKC, trimmed, lower case, each run of white space an underscore; all else is kept."""
    return "_".join(unicodedata.normalize("NFKC", text).lower().split())
