"""Control figures: read from a companion or a trailer line, and checked against the file."""

import hashlib
import re
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path

from fileloop_assets.settings.model import Pipeline
from fileloop_assets.settings.places import figure_name
from fileloop_assets.shaping.outcomes import Shaped
from fileloop_assets.state.files import Version


def figures_in(text: str, patterns: Mapping[str, str]) -> dict[str, str]:
    """The figures that `key=value` lines and the patterns find. Other lines say nothing."""
    pairs = [line.partition("=") for line in text.splitlines()]
    figures = {
        name: value.strip() for key, equals, value in pairs if equals and (name := figure_name(key))
    }
    for name, pattern in patterns.items():
        if found := re.search(pattern, text, re.MULTILINE):
            figures[name] = (found[1] if found.re.groups else found[0]) or ""
    return figures


def summed_columns(pipeline: Pipeline, figures: Mapping[str, str]) -> tuple[str, ...]:
    rules = pipeline.source
    names = {*(figures if rules.control_file else ()), *rules.control_patterns}
    return tuple(sorted(name.removeprefix("sum.") for name in names if name.startswith("sum.")))


def mismatch(
    pipeline: Pipeline, file: str, version: Version, shaped: Shaped, path: Path
) -> str | None:
    """Why the file is not what its companion or its trailer promises, if it is not."""
    patterns = pipeline.source.control_patterns
    promises = [("its control file", version.figures)] if pipeline.source.control_file else []
    if shaped.trailer is not None:
        promises.append(("its trailer", figures_in(shaped.trailer, patterns)))
    for name in patterns:
        if all(name not in figures for _, figures in promises):
            return (
                f"{file}: source.control_patterns.{name} finds nothing in its control file or "
                "trailer, so the file cannot be verified."
            )
    for promiser, figures in promises:
        for name, promised in figures.items():
            found = _measure(name, version, shaped, path)
            if found is None:
                return (
                    f"{file}: to verify {name} from a trailer, name it in source.control_patterns."
                )
            if not _agrees(promised, found):
                return (
                    f"{file}: {promiser} says {name} is {promised}, but the file has {found}. "
                    "Send either one again."
                )
    return None


def _measure(name: str, version: Version, shaped: Shaped, path: Path) -> str | Decimal | None:
    if name == "md5":
        with path.open("rb") as data:
            return hashlib.file_digest(data, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    if name.startswith("sum."):
        return shaped.sums.get(name.removeprefix("sum."))
    if name == "sha256":
        return version.hash
    return Decimal(shaped.rows_in if name == "rows" else version.size)


def _agrees(promised: str, found: str | Decimal) -> bool:
    if isinstance(found, str):
        return promised.strip().lower() == found
    # A supplier writes 1,234.50 or 1.234,50: the promise holds if either reading gives the figure.
    bare = re.sub(r"[\s']", "", promised)
    for thousands, point in (",", "."), (".", ","):
        whole = rf"\d+|\d{{1,3}}(?:[{thousands}]\d{{3}})+"
        if re.fullmatch(rf"[-+]?(?:{whole})(?:[{point}]\d+)?", bare):
            number = Decimal(bare.replace(thousands, "").replace(point, "."))
            if number == found:
                return True
    return False
