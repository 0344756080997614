"""The names that a pipeline has in Dagster, and a file's partition key."""

import re
from urllib.parse import unquote_plus

import dagster as dg

# Commas, brackets, spaces and "..." mean something in Dagster's selection syntax.
_UNSAFE = re.compile(r"[^\w ./-]|(?<=\.)\.")


def partition_key(file: str) -> str:
    """A plain name is its own key. A space becomes `+`, any other character its bytes: `~2C`."""
    key = _UNSAFE.sub(lambda found: "".join(f"~{byte:02X}" for byte in found[0].encode()), file)
    return key.replace(" ", "+")


def file_of(key: str) -> str:
    return unquote_plus(key.replace("~", "%"))


def asset_keys(pipeline: str) -> tuple[dg.AssetKey, dg.AssetKey, dg.AssetKey]:
    raw, pivoted, summary = (dg.AssetKey([pipeline, s]) for s in ("raw", "pivoted", "summary"))
    return raw, pivoted, summary


def partitions_name(pipeline: str) -> str:
    return f"{pipeline}_files"


def job_name(pipeline: str) -> str:
    return f"{pipeline}_job"


def op_name(pipeline: str) -> str:
    return f"{pipeline}_load"


def run_tag(pipeline: str) -> str:
    """The tag of every run that works on the pipeline. Its value says how far the run has got."""
    return f"fileloop/{pipeline[:54]}"
