"""A prefix in S3, or a folder in any other store that fsspec knows."""

import errno
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any

import fsspec

from fileloop_assets.errors import SourceError
from fileloop_assets.settings.model import Pipeline
from fileloop_assets.settings.secrets import public_url
from fileloop_assets.sources import store_options
from fileloop_assets.sources.connection import Changed, Facts, Kind, Place, Receiver
from fileloop_assets.sources.network import within
from fileloop_assets.sources.options import Options, nearest

_BLOCK = 1 << 23
_S3 = ("s3", "s3a")
_BUCKETS = (*_S3, "gs", "gcs", "abfs", "az", "oss", "oci")
_OWN_SCHEMES = ("file", "sftp", "ftp", "ftps")
_KINDS: dict[str, Kind] = {"file": "file", "directory": "folder"}
# Each store has its own words for these.
_TIMES = ("LastModified", "last_modified", "mtime", "updated", "modified", "created")
_TAGS = ("ETag", "etag", "generation")
# Matched by name, so that no store's libraries need be imported to know their errors.
_BROKEN_LINE = ("Connect", "HTTPClientError", "Payload", "Incomplete", "ResponseParser")


def place(pipeline: Pipeline) -> Place:
    options, source = Options(pipeline), pipeline.source
    scheme, _, rest = source.url.partition("://")
    kind = _file_system(scheme := scheme.lower(), options)
    url = f"{scheme}://{rest}"
    if scheme in _S3:
        if not (bucket := rest.partition("/")[0]) or "@" in public_url(url).split("/")[2]:
            raise options.error(
                "url", "must look like s3://bucket/prefix. Keys go in source.options."
            )
        arguments = store_options.s3_arguments(pipeline)
        path = rest.removeprefix(bucket)
    else:
        try:
            # The two calls that fsspec.url_to_fs makes before it connects.
            in_url, whole = kind._get_kwargs_from_urls(url), kind._strip_protocol(url)
        except ValueError:
            raise options.error("url", f"is not a URL that {kind.__name__} can read.") from None
        arguments = in_url | store_options.other_arguments(pipeline, kind)
        bucket, _, path = whole.partition("/")
    root = "/" + path.strip("/")
    # A prefix is gone with its last object, which is no fault where fileloop takes them away.
    may_empty = scheme in _BUCKETS and (source.after_load != "keep" or bool(source.quarantine_dir))
    seconds = None if scheme in _S3 else source.timeout_seconds

    def connect() -> Store:
        system = _call(seconds, lambda: kind(**arguments))
        if scheme in _S3:
            system.retries = 1
        return Store(system, bucket, root if may_empty else None, seconds)

    return Place(root, public_url(url).rstrip("/"), connect, has_folders=scheme not in _BUCKETS)


def _file_system(scheme: str, options: Options) -> Any:
    known = {*fsspec.available_protocols(), *fsspec.registry} - {"http", "https", "local"}
    if scheme not in known:
        usual = nearest(scheme, (*_OWN_SCHEMES, "s3", "gs", "abfs", "smb"))
        raise options.error("url", f"does not start with a kind of source that is known. {usual}")
    try:
        return fsspec.get_filesystem_class(scheme)
    except ImportError as error:
        cure = "Run: pip install s3fs" if scheme in _S3 else str(error)
        raise options.error("url", f"{scheme}:// needs one more package. {cure}") from None


class Store:
    """A `Connection` to an fsspec file system. Paths start inside the bucket, and cannot leave."""

    def __init__(
        self, system: Any, bucket: str, lasting: str | None, seconds: float | None
    ) -> None:
        self._system = system
        self._bucket = bucket
        self._lasting = lasting
        self._seconds = seconds

    def scan(self, folder: str) -> list[tuple[str, Facts]]:
        prefix = self._key(folder).strip("/") + "/"
        try:
            found = self._do("ls", folder, detail=True)
        except FileNotFoundError:
            if folder != self._lasting:
                raise
            return []
        names = ((f"{info['name'].lstrip('/')}/", info) for info in found)
        return [(name.removeprefix(prefix).rstrip("/"), _facts(info)) for name, info in names]

    def look(self, path: str) -> Facts:
        try:
            return self._look(path)
        except FileNotFoundError:
            if path != self._lasting or path == "/":
                raise
        # A policy may allow the prefix and nothing above it.
        with suppress(PermissionError):
            self._do("info", "/")
        return Facts("folder")

    def resolve(self, path: str) -> str:
        return path

    def read(self, path: str, receiver: Receiver) -> None:
        for at in range(0, receiver.size, _BLOCK):
            end = min(at + _BLOCK, receiver.size)
            receiver.write(block := self._do("cat_file", path, start=at, end=end))
            if len(block) < end - at:
                break
        receiver.compare(self.look(path))

    def write(self, path: str, data: bytes) -> None:
        self._do("pipe_file", path, data)

    def make_folder(self, path: str) -> None:
        self._do("makedirs", path, exist_ok=True)

    def rename(self, old: str, new: str) -> None:
        before = self.look(old)
        self._do("cp_file", old, self._key(new))
        if self.look(new).size != before.size or self.look(old).stamp != before.stamp:
            self.remove(new)
            raise Changed
        try:
            self.remove(old)
        except PermissionError:
            self.remove(new)  # or every run would add one more copy
            raise

    def remove(self, path: str) -> None:
        self._do("rm_file", path)

    def close(self) -> None:
        """fsspec has no way to close: a file system lets go of its sockets when it is dropped."""
        self._system = None

    def _look(self, path: str) -> Facts:
        try:
            return _facts(self._do("info", path))
        except PermissionError:
            # S3 says only "Forbidden", even of a prefix that may be listed. A listing says why.
            found = self._do("ls", path, detail=True)
        same = [info for info in found if info["name"] == self._key(path)]
        return _facts(same[0]) if same else Facts("folder")

    def _key(self, path: str) -> str:
        return (self._bucket + path).rstrip("/") or "/"

    def _do(self, method: str, path: str, *more: object, **named: object) -> Any:
        work = getattr(self._system, method)
        return _call(self._seconds, lambda: work(self._key(path), *more, **named))


def _call(seconds: float | None, work: Callable[[], Any]) -> Any:
    """Call a store. `seconds` is a deadline for one that has no time-outs that we can set."""
    try:
        return within(seconds, work) if seconds else work()
    except Exception as error:
        raise _sorted(error) from None


def _sorted(error: Exception) -> Exception:
    cause = error.__cause__ or error
    family = " ".join(kind.__name__ for one in (error, cause) for kind in type(one).__mro__)
    response = getattr(cause, "response", None)
    about = response.get("ResponseMetadata", {}) if isinstance(response, dict) else {}
    status = about.get("HTTPStatusCode", 0)
    if "Timeout" in family:
        return TimeoutError()
    if status == 429 or status >= 500 or any(word in family for word in _BROKEN_LINE):
        return ConnectionError(str(error))
    if isinstance(error, FileNotFoundError):
        return FileNotFoundError(errno.ENOENT, "No such file or folder")
    if isinstance(error, OSError):
        return error
    return SourceError(f"{str(error).rstrip('.')}. Check source.url and source.options.")


def _facts(info: dict[str, Any]) -> Facts:
    # fsspec cannot tell where a link leads, so none is followed.
    kind = "other" if info.get("islink") else _KINDS.get(info["type"], "other")
    size = int(info.get("size") or 0)
    modified = _seconds(next((info[key] for key in _TIMES if info.get(key)), 0))
    tag = str(next((info[key] for key in _TAGS if info.get(key)), "")).strip('"')
    # S3 may list a time in milliseconds, and give the same in whole seconds when asked.
    return Facts(kind, size, modified, f"{size}:{int(modified) if tag else modified}:{tag}")


def _seconds(when: datetime | str | float) -> float:
    if isinstance(when, str):
        try:
            when = datetime.fromisoformat(when)
        except ValueError:
            return 0
    return when.timestamp() if isinstance(when, datetime) else float(when)
