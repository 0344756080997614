"""What the address given to `init` says: the pipeline's name, and settings with no secret."""

import itertools
import os
import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

from fileloop_assets.loop.propose.text import Setting
from fileloop_assets.names import column_name
from fileloop_assets.settings.secrets import public_url, scrub

_VARIABLE = re.compile(r"\$\{\w+\}")
_LOGIN = re.compile(r"((?:sftp|ssh|ftps?)://[^/:]*):(.*)(@[^@]*)", re.IGNORECASE)
_LONGEST_NAME = 48


def source_url(typed: str, folder: Path) -> str:
    """The address as settings must spell it to mean the same place."""
    if "://" in typed or not (folder / typed).is_dir():
        return typed
    # Only a file:// URL can spell what settings would expand, or what is not text.
    if _VARIABLE.search(typed) or typed.startswith("~") or not typed.isprintable():
        return (folder / typed).resolve().as_uri()
    return Path(typed).as_posix()


def names_for(url: str, folder: Path) -> tuple[str, str]:
    """The pipeline's name and the table's, which differ where the folder's is not ASCII."""
    if "://" in url:
        steps = public_url(url).partition("://")[2].partition("?")[0].split("/")
        steps[0] = steps[0].rpartition("@")[2].partition(":")[0]
        if steps[1:2] == ["~"]:  # the folder that the login opens in
            del steps[1]
        last = unquote(next(filter(None, reversed(steps)), ""))
    else:
        last = Path(os.path.normpath(folder / url)).name
    kept = (one if unicodedata.category(one)[0] in "LMN" else " " for one in last)
    table = column_name("".join(kept))[:_LONGEST_NAME].strip("_")
    unaccented = unicodedata.normalize("NFKD", table.casefold()).encode("ascii", "ignore").decode()
    name = "_".join(re.findall(r"[a-z0-9]+", unaccented)) or "files"
    return name, table or name


def without_secrets(
    name: str, url: str, options: Mapping[str, str]
) -> tuple[list[Setting], list[str]]:
    """`source.url` and `source.options` with a variable for each secret, and a note for each."""
    prefix = name.upper() if name[0].isalpha() else f"SOURCE_{name.upper()}"
    written, notes = dict(options), []

    def variable(what: str) -> str:
        word = re.sub(r"\W", "_", f"{prefix}_{what.upper()}")
        notes.append(
            f"The {what} is not written down. Set the environment variable {word} to it before "
            "`fileloop run`."
        )
        return f"${{{word}}}"

    if login := _LOGIN.fullmatch(url):
        # In the options a password needs no escaping.
        url = login[1] + login[3]
        written = ({"password": login[2]} if login[2] else {}) | written
    elif public_url(_VARIABLE.sub("", url)).replace("***", "") != _VARIABLE.sub("", url):
        numbers = itertools.count(1)
        url = re.sub(r"\*\*\*", lambda _: variable(f"secret {next(numbers)}"), public_url(url))
    for key, value in written.items():
        is_secret = key != "host_key" and scrub(value, "", {key: value}) != value
        if is_secret and not _VARIABLE.fullmatch(value):
            written[key] = variable(key)
    settings = [Setting("source.url", url), Setting("source.options", written)]
    return [setting for setting in settings if setting.value], notes
