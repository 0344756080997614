"""The text that heads each column, from a header of one row or more."""

from collections.abc import Sequence
from itertools import pairwise

from fileloop_assets.readers.looks import bare, reach
from fileloop_assets.shaping.forms import MARKS


def joined_names(rows: Sequence[Sequence[str]]) -> list[str]:
    """Each column's spelling under a header of one row or more; empty where there is none."""
    width = max(map(reach, rows))
    if len(rows) == 1:
        return [text.lstrip(MARKS) for text in rows[0][:width]]
    levels = [[bare(text) for text in row[:width]] + [""] * (width - len(row)) for row in rows]
    # A group's name, written once, also covers the named columns to its right.
    for depth, (upper, lower) in enumerate(pairwise(levels)):
        for at in range(1, width):
            same_group = all(level[at] == level[at - 1] for level in levels[:depth])
            if not upper[at] and lower[at] and lower[at - 1] and same_group:
                upper[at] = upper[at - 1]
    return [" ".join(dict.fromkeys(filter(None, texts))) for texts in zip(*levels, strict=True)]
