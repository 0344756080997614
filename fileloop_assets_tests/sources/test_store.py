import threading
import uuid

import pytest
from fsspec.implementations.memory import MemoryFileSystem

from fileloop_assets.errors import SourceError
from fileloop_assets_tests.sources.sites import Site, everywhere, fetched, listed

on_s3 = pytest.mark.parametrize("site", ["s3"], indirect=True)
TAKES_FILES = {"after_load": "delete", "on_change": "replace"}


@on_s3
def test_a_prefix_that_fileloop_empties_is_empty_not_missing(site):
    site.put("a.csv")
    site.remove("")
    source = site.open(**TAKES_FILES)
    assert source.delete(listed(source)["a.csv"])
    assert source.list(everywhere) == []


@on_s3
def test_a_missing_bucket_is_always_an_error(site):
    for url in ("s3://no-such-bucket/in", "s3://no-such-bucket"):
        with pytest.raises(SourceError, match="does not exist"):
            site.open(url=url, **TAKES_FILES).list(everywhere)


@on_s3
def test_a_whole_bucket_can_be_the_source_with_keys_from_the_environment(site):
    bucket = uuid.uuid4().hex
    site.server.client.create_bucket(Bucket=bucket)
    source = site.open(url=f"s3://{bucket}", options={})
    assert source.list(everywhere) == []
    site.server.client.put_object(Bucket=bucket, Key="x/a.csv", Body=b"a")
    assert fetched(source, "x/a.csv") == b"a"


@on_s3
def test_keys_that_are_no_paths_lead_nowhere(site):
    for key in ("a.csv", "../up.csv", "/double.csv", "./dot.csv"):
        site.put(key)
    assert set(listed(site.open())) == {"a.csv"}


@pytest.fixture
def memory(tmp_path):
    name = uuid.uuid4().hex
    MemoryFileSystem().pipe_file(f"/{name}/a.csv", b"a")
    with Site(tmp_path, f"memory://{name}", {}) as site:
        yield site


def test_any_other_fsspec_store_works(memory):
    source = memory.open()
    assert source.move(listed(source)["a.csv"], "old") == "old/a.csv"
    assert set(listed(source)) == {"old/a.csv"}
    assert fetched(source, "old/a.csv") == b"a"


def test_a_store_with_no_time_out_of_its_own_is_given_one(memory, monkeypatch):
    over = threading.Event()
    memory.callback(over.set)
    monkeypatch.setattr(MemoryFileSystem, "ls", lambda *args, **named: over.wait())
    with pytest.raises(SourceError, match="no answer"):
        memory.open(timeout_seconds=0.1).list(everywhere)


def test_a_secret_in_a_stores_error_is_starred_out(memory, monkeypatch):
    def ls(*args, **named):
        raise RuntimeError("bad token hunter2")

    monkeypatch.setattr(MemoryFileSystem, "ls", ls)
    with pytest.raises(SourceError, match=r"bad token \*\*\*\.") as caught:
        memory.open(options={"token": "hunter2"}).list(everywhere)
    assert caught.value.__context__ is None
