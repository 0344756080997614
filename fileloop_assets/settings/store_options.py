"""The options of an fsspec store, which arrive from YAML as text."""

import re
from typing import Any

_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
# Only the key tells a port from a password that is all digits.
_NUMBERS = re.compile(r"(timeout|\bport|size|attempts|retries|connections|concurrency|seconds)$")
_TEXTS = re.compile(r"(password|secret|token|key|name|profile)$")


def typed_option(key: str, value: Any) -> Any:
    if isinstance(value, dict):
        return {inner: typed_option(str(inner), item) for inner, item in value.items()}
    if not isinstance(value, str):
        return value
    # With a stray line break, a token would be refused in words that quote it.
    text = value.strip()
    if _TEXTS.search(key.lower()):
        return text
    if _NUMBERS.search(key) and re.fullmatch(r"\d+(\.\d+)?", text):
        return float(text) if "." in text else int(text)
    return _FLAGS.get(text.lower(), text)
