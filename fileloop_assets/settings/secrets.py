"""Keeps passwords and keys out of everything that fileloop prints or stores."""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

_SECRET_KEY = (
    r"\w*(?:pass(?!ive)|pwd|secret|token|credential|connection_string|sig)\w*|\w*(?:key|_connect)"
)
_URL_PASSWORD = re.compile(r"(?<=://)([^/:]*:)(.*)(?=@)")
_URL_QUERY = re.compile(rf"([?&;](?:{_SECRET_KEY})=)([^&;]*)", re.IGNORECASE)
_HIDDEN = "***"


def public_url(url: str) -> str:
    """The URL with its secrets starred out."""
    return _URL_QUERY.sub(rf"\1{_HIDDEN}", _URL_PASSWORD.sub(rf"\1{_HIDDEN}", url))


def scrub(text: str, url: str, options: Mapping[str, Any] | None = None) -> str:
    """A library's message with every secret of that URL and those options starred out."""
    in_url = [found[2] for rule in (_URL_PASSWORD, _URL_QUERY) for found in rule.finditer(url)]
    secrets = {*in_url, *map(unquote, in_url), *_secret_values(options or {})} - {""}
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, _HIDDEN)
    return text


def _secret_values(options: Mapping[str, Any]) -> Iterator[str]:
    for key, value in options.items():
        if isinstance(value, Mapping):
            yield from _secret_values(value)
        elif re.fullmatch(_SECRET_KEY, key, re.IGNORECASE):
            yield str(value)
