"""A folder on some server, as its owner sees it, and ways to open it as a source."""

import io
import os
from contextlib import ExitStack, closing
from pathlib import Path

from fileloop_assets.sources import open_source
from fileloop_assets_tests.pipelines import make_pipeline


def everywhere(folder):
    return True


def listed(source):
    return {entry.file: entry for entry in source.list(everywhere)}


def fetched(source, file):
    sink = io.BytesIO()
    assert source.fetch(listed(source)[file], sink)
    return sink.getvalue()


class Site(ExitStack):
    """`root` is the folder on disk, and `path` the same folder as the server calls it."""

    def __init__(self, folder, url, options, root=None, path=None):
        super().__init__()
        self.folder, self.url, self.options = folder, url, options
        self.root, self.path = root, path or str(root)
        if root:
            root.mkdir(parents=True, exist_ok=True)

    def open(self, **settings):
        source = {"url": self.url, "options": self.options, **settings}
        return self.enter_context(closing(open_source(make_pipeline(self.folder, source=source))))

    def put(self, file, data=b"a,b\n1,2\n"):
        path = self.root / file
        path.parent.mkdir(parents=True, exist_ok=True)
        before = path.stat().st_mtime if path.exists() else None
        path.write_bytes(data)
        if before:  # servers tell whole seconds, and a test is quicker than that
            os.utime(path, (before + 2, before + 2))

    def remove(self, file):
        (self.root / file).unlink()

    def contents(self, below="."):
        top = Path(os.path.normpath(self.root / below))
        files = (path for path in top.rglob("*") if path.is_file())
        return {path.relative_to(top).as_posix(): path.read_bytes() for path in files}


class BucketSite(Site):
    def __init__(self, folder, server, name):
        super().__init__(folder, f"{server.url}/{name}/in", server.options, path=f"/in/{name}/in")
        self.server = server
        self.put("", b"")  # the marker that a console makes for a folder

    def put(self, file, data=b"a,b\n1,2\n"):
        self.server.client.put_object(**self._key(file), Body=data)

    def remove(self, file):
        self.server.client.delete_object(**self._key(file))

    def contents(self, below="."):
        client, bucket = self.server.client, self.server.bucket
        prefix = os.path.normpath(f"{self.path}/{below}")[1:] + "/"
        found = client.list_objects_v2(Bucket=bucket, Prefix=prefix).get("Contents", [])
        keys = [one["Key"] for one in found if one["Key"] != prefix]
        return {
            key.removeprefix(prefix): client.get_object(Bucket=bucket, Key=key)["Body"].read()
            for key in keys
        }

    def _key(self, file):
        return {"Bucket": self.server.bucket, "Key": f"{self.path[1:]}/{file}"}
