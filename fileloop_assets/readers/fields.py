"""Splits delimited text into rows and fields, forgiving what people and old programs write."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice

SEPARATORS = ("\t", ";", "|", ",")  # a comma comes last, as it is the likeliest inside a value
LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")

_SAMPLE_ROWS = 40


class OpenQuote(Exception):
    """A quoted field does not end where a field can end."""

    def __init__(self, *, at_end: bool) -> None:
        self.at_end = at_end
        """Whether the text ran out first, so that more of it may close the field."""


def records(text: str, separator: str, start: int = 0) -> Iterator[tuple[list[str], int]]:
    """Each row's fields, and where the next row starts."""
    at, size = start, len(text)
    while at < size:
        line = LINE.match(text, at)
        assert line
        if '"' in line[1]:
            fields, at = _quoted_record(text, separator, at)
        else:
            fields, at = line[1].split(separator), line.end()
        yield fields, at


@cache
def _field(separator: str) -> re.Pattern[str]:
    mark = re.escape(separator)
    space = "" if separator == " " else " *+"
    return re.compile(
        rf'(?:{space}"((?:[^"]++|"")*+)"{space}|=?+(?<==)"([^"]*)"|([^{mark}\r\n]*+))'
        rf"({mark}|\r\n?|\n|\Z)"
    )


def _quoted_record(text: str, separator: str, at: int) -> tuple[list[str], int]:
    fields = []
    for found in _field(separator).finditer(text, at):
        inside, formula, bare, end = found.groups()
        if inside is not None:
            fields.append(inside.replace('""', '"'))
        elif formula is not None:
            fields.append(formula)  # ="007" is how exports keep Excel from dropping zeros
        elif bare.lstrip(" ").startswith('"') and bare.count('"') % 2:
            rest = text[text.index('"', found.start()) + 1 :]
            raise OpenQuote(at_end='"' not in rest.replace('""', ""))
        else:
            fields.append(bare)
        if end != separator:
            return fields, found.end()
    raise AssertionError("the pattern matches at the end of any text")


def opening_quote(separator: str) -> str:
    """The pattern, for polars, of a quote that may open a field, unlike an inch mark."""
    return rf'(?:\A|[\x{{{ord(separator):x}}}\r\n]) *=?"'


def well_quoted(separator: str) -> str:
    """The pattern, for polars, of text whose quotes any CSV parser reads as `records` does."""
    mark = f"\\x{{{ord(separator):x}}}"
    field = rf'(?:"(?:[^"]|"")*"|[^"{mark}\r\n]*)'
    return rf"\A{field}(?:[{mark}\r\n]{field})*\z"


def find_separator(text: str, start: int) -> str:
    """The mark that splits the most rows into equally many fields."""
    sample = text[start : start + 65_536]
    present = [mark for mark in SEPARATORS if mark in sample]
    if present in ([], [","]):
        return ","
    scores = {mark: _score(sample, mark) for mark in present}
    best = max(scores, key=lambda mark: scores[mark])
    return best if scores[best] else ","


def _score(sample: str, separator: str) -> int:
    widths = []
    with suppress(OpenQuote):
        for fields, _ in islice(records(sample, separator), _SAMPLE_ROWS):
            if len(fields) > 1 or fields[0].strip():
                widths.append(len(fields))
    counts = Counter(width for width in widths if width > 1)
    if not counts:
        return 0
    # The first row that is split counts too, in case it is a header above rows that end early.
    width, count = counts.most_common(1)[0]
    first = next(at for at, one in enumerate(widths) if one > 1)
    if counts.total() * 2 <= len(widths) - first or (first and counts.total() == 1):
        return 0
    return 2 * count + (widths[first] >= width) + counts.total()
