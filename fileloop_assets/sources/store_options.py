"""Turns `source.options` into the arguments of an fsspec file system."""

import difflib
import inspect
from typing import Any

from fileloop_assets.settings.model import Pipeline
from fileloop_assets.settings.store_options import typed_option
from fileloop_assets.sources.options import Options

_S3_OPTIONS = (
    "key",
    "secret",
    "token",
    "profile",
    "anon",
    "endpoint_url",
    "region",
    "ca_file",
    "use_ssl",
    "requester_pays",
    "client_kwargs",
    "config_kwargs",
    "s3_additional_kwargs",
)
_S3_FLAGS = ("anon", "use_ssl", "requester_pays")
_S3_GROUPS = ("client_kwargs", "config_kwargs", "s3_additional_kwargs")
_NO_CACHES = {"use_listings_cache": False, "skip_instance_cache": True}


def s3_arguments(pipeline: Pipeline) -> dict[str, Any]:
    options = Options(pipeline)
    options.allow(_S3_OPTIONS, "an S3 source")
    given: dict[str, Any] = {}
    for key, value in pipeline.source.options.items():
        if key in _S3_GROUPS and not isinstance(value, dict):
            raise options.error(f"options.{key}", "must be a group of settings (key: value).")
        if key in _S3_GROUPS:
            given[key] = typed_option(key, value)
        elif key in _S3_FLAGS:
            given[key] = options.flag(key, False)
        else:
            # With a stray line break, a token would be refused in words that quote it.
            given[key] = (options.text(key) or "").strip() or None
    client = given.setdefault("client_kwargs", {})
    if region := given.pop("region", None):
        client["region_name"] = region
    if given.pop("ca_file", None):
        client["verify"] = str(options.path("ca_file"))
    seconds = pipeline.source.timeout_seconds
    # The pool does the retrying; a second layer would multiply every time-out.
    retries = {"total_max_attempts": 1}
    ours = {"connect_timeout": seconds, "read_timeout": seconds, "retries": retries}
    return given | {"config_kwargs": ours | given.get("config_kwargs", {})} | _NO_CACHES


def other_arguments(pipeline: Pipeline, kind: Any) -> dict[str, Any]:
    """Most file systems accept any keyword, so only a near miss is known to be a mistake."""
    parameters = list(inspect.signature(kind.__init__).parameters.values())[1:]
    named = [
        one.name for one in parameters if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL)
    ]
    takes_more = any(one.kind == one.VAR_KEYWORD for one in parameters)
    given = pipeline.source.options
    far = [key for key in given if not difflib.get_close_matches(key, named, cutoff=0.85)]
    Options(pipeline).allow(named + far if takes_more else named, kind.__name__)
    return {key: typed_option(key, value) for key, value in given.items()} | _NO_CACHES
