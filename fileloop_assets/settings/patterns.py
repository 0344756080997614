"""File-name globs, as `include`, `exclude` and `overrides` use them."""

import fnmatch
import re
import unicodedata
from functools import lru_cache


def matches(file: str, globs: tuple[str, ...]) -> bool:
    """Whether a glob fits the file's name or its path below the source, in any letter case."""
    if not globs:
        return False
    fits = _compiled(globs).match
    path = unicodedata.normalize("NFC", file)
    return bool(fits(path.rpartition("/")[2]) or fits(path))


@lru_cache(maxsize=256)
def _compiled(globs: tuple[str, ...]) -> re.Pattern[str]:
    composed = [unicodedata.normalize("NFC", glob) for glob in globs]
    # A glob also fits itself, so that a name with brackets can be typed as it is.
    literal = [re.escape(glob) + r"\Z" for glob in composed]
    wild = [fnmatch.translate(glob.removeprefix("**/")) for glob in composed]
    return re.compile("|".join(literal + wild), re.IGNORECASE)
