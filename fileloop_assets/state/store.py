"""Opens the store that `state.kept` names."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fileloop_assets.errors import SettingsError
from fileloop_assets.settings.store_options import typed_option

# These have no whole-or-nothing upload, and fsspec's SFTP accepts any host key.
_NOT_OBJECT_STORES = ("file", "ftp", "ftps", "http", "https", "sftp", "smb", "ssh")
_S3 = ("s3", "s3a")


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
    arguments = {key: typed_option(key, value) for key, value in options.items()}
    if scheme in _S3:
        client = arguments.setdefault("client_kwargs", {})
        if region := arguments.pop("region", None):
            client["region_name"] = region
        if ca_file := arguments.pop("ca_file", None):
            client["verify"] = str(folder / Path(ca_file).expanduser())
    return fsspec.url_to_fs(url, **arguments | {"use_listings_cache": False})[0]
