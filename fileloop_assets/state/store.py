"""Opens the store that `state.kept` names. `state.options` arrive from YAML as text."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fileloop_assets.errors import SettingsError

# These have no whole-or-nothing upload, and fsspec's SFTP accepts any host key.
_NOT_OBJECT_STORES = ("file", "ftp", "ftps", "http", "https", "sftp", "smb", "ssh")
_S3 = ("s3", "s3a")
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
# Only the key tells a port from a password that is all digits.
_NUMBERS = re.compile(r"(timeout|\bport|size|attempts|retries|connections|concurrency|seconds)$")
_TEXTS = re.compile(r"(password|secret|token|key|name|profile)$")


def open_store(url: str, options: Mapping[str, Any], folder: Path) -> Any:
    """An fsspec file system. A relative `ca_file` starts from the folder."""
    import fsspec

    scheme = url.partition("://")[0] if "://" in url else None
    if scheme and (scheme in _NOT_OBJECT_STORES or scheme not in fsspec.available_protocols()):
        raise SettingsError(
            "state.kept: must be a folder's path, or an object store's URL such as "
            "s3://bucket/kept."
        )
    try:
        fsspec.get_filesystem_class(scheme or "file")
    except ImportError as error:
        cure = "Install fileloop with its s3 extra" if scheme in _S3 else str(error).rstrip(".")
        raise SettingsError(f"state.kept: {scheme}:// needs another package. {cure}.") from None
    arguments = {key: _typed(key, value) for key, value in options.items()}
    if scheme in _S3:
        client = arguments.setdefault("client_kwargs", {})
        if region := arguments.pop("region", None):
            client["region_name"] = region
        if ca_file := arguments.pop("ca_file", None):
            client["verify"] = str(folder / Path(ca_file).expanduser())
    return fsspec.url_to_fs(url, **arguments | {"use_listings_cache": False})[0]


def _typed(key: str, value: Any) -> Any:
    if isinstance(value, dict):
        return {inner: _typed(str(inner), item) for inner, item in value.items()}
    if not isinstance(value, str):
        return value
    # With a stray line break, a token would be refused in words that quote it.
    text = value.strip()
    if _TEXTS.search(key.lower()):
        return text
    if _NUMBERS.search(key) and re.fullmatch(r"\d+(\.\d+)?", text):
        return float(text) if "." in text else int(text)
    return _FLAGS.get(text.lower(), text)
