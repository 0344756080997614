"""The kept files, in a shared folder and in S3."""

import hashlib
import sys
import uuid
from contextlib import suppress

import fsspec
import pytest

from fileloop_assets.errors import SettingsError, StateError
from fileloop_assets.settings.load import load_project
from fileloop_assets.state.kept import Kept
from fileloop_assets.state.store import open_store
from fileloop_assets_tests.servers.s3 import s3_server
from fileloop_assets_tests.site import stock


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


class Store:
    """A place for kept files, and a look at it from outside."""

    def __init__(self, url, options):
        self.settings = {"kept": url, "options": options}
        self._files, self._root = fsspec.url_to_fs(url, use_listings_cache=False, **options)

    def contents(self):
        paths = self._files.find(self._root)
        return {path.removeprefix(f"{self._root}/"): self._files.cat_file(path) for path in paths}

    def hashes(self):
        return {name.removeprefix("sales/") for name in self.contents()} - {"FORMAT"}

    def write(self, name, data):
        self._files.pipe_file(f"{self._root}/{name}", data)


@pytest.fixture(scope="module")
def s3():
    with s3_server() as server:
        yield server


@pytest.fixture(params=["folder", "s3"])
def store(request, site, tmp_path):
    if request.param == "s3":
        s3 = request.getfixturevalue("s3")
        store = Store(f"s3://{s3.bucket}/{uuid.uuid4().hex}", s3.options)
    else:
        store = Store(str(tmp_path / "shared"), {})
    site.configure(top={"state": store.settings})
    return store


def kept_of(site, scratch, dry=False):
    return Kept(load_project(site.config), "sales", site.folder / scratch, dry=dry)


def put(kept, text):
    return kept.put(lambda sink: bool(sink.write(text.encode())))


def test_a_file_is_kept_under_its_hash_and_nowhere_else(site, store):
    site.put("a.csv", stock(nut=1))
    site.run()
    expected = {"FORMAT": b"1\n", f"sales/{digest(stock(nut=1))}": stock(nut=1).encode()}
    assert store.contents() == expected
    assert not list(site.state.rglob(digest(stock(nut=1))))


def test_a_second_machine_refills_a_lost_table_from_them(site, store, postgres):
    shared = {**store.settings, "ledger": postgres.new_database()}
    site.configure(top={"state": {**shared, "dir": "first"}})
    gone = site.put("a.csv", stock(nut=1))
    site.put("b.csv", stock(pin=2))
    site.run()
    gone.unlink()
    site.database.unlink()
    site.configure(top={"state": {**shared, "dir": "second"}})
    site.run()
    assert site.rows() == [("nut", 1), ("pin", 2)]


def test_pruning_takes_superseded_bytes_unless_another_file_has_them(site, store):
    site.configure(top={"state": store.settings}, keep_days=0)
    for name, quantity in {"a.csv": 1, "b.csv": 2, "twin.csv": 2}.items():
        site.put(name, stock(nut=quantity))
    site.run()
    site.put("a.csv", stock(nut=3))
    site.put("b.csv", stock(nut=4))
    site.run()
    assert store.hashes() == {digest(stock(nut=quantity)) for quantity in (2, 3, 4)}


def test_a_damaged_copy_is_never_loaded_and_is_mended_from_the_source(site, store):
    site.put("a.csv", stock(nut=1))
    site.run()
    name = f"sales/{digest(stock(nut=1))}"
    store.write(name, stock(nut=9).encode())
    site.run(rebuild=True)
    assert site.rows() == [("nut", 1)]
    assert store.contents()[name] == stock(nut=1).encode()


def test_a_dry_run_reads_them_but_neither_adds_nor_removes(site, store):
    real, dry = kept_of(site, "real"), kept_of(site, "dry", dry=True)
    old = put(real, "old")
    dry.check_format()
    put(dry, "new")
    assert dry.path(old).read_text() == "old"
    dry.remove([old])
    assert store.contents() == {f"sales/{old}": b"old"}


def test_bytes_that_another_run_pruned_meanwhile_do_not_pass_for_kept(site, store):
    ours = kept_of(site, "ours")
    name = put(ours, "bytes")
    kept_of(site, "theirs").remove([name])
    assert ours.secure(name) == (name in store.hashes())


def test_a_fetch_that_gives_up_or_breaks_leaves_nothing(site, store):
    def broken(sink):
        sink.write(b"half")
        raise ConnectionError

    kept = kept_of(site, "scratch")
    assert kept.put(lambda sink: not sink.write(b"half")) is None
    with suppress(ConnectionError):
        kept.put(broken)
    assert store.contents() == {}


@pytest.mark.parametrize(
    ("stamp", "words"), [(b"2\n", "have format 2"), (b"2.0 \xff", "FORMAT file that this")]
)
def test_a_newer_format_is_refused_and_left_untouched(site, store, stamp, words):
    site.configure(top={"state": store.settings}, keep_days=0)
    site.put("a.csv", stock(nut=1))
    site.run()
    store.write("FORMAT", stamp)
    before = store.contents()
    site.put("a.csv", stock(nut=2))
    with pytest.raises(StateError, match=f"{words}.*Upgrade fileloop") as caught:
        site.run()
    assert not caught.value.retryable
    assert (store.contents(), site.rows()) == (before, [("nut", 1)])


def test_options_arrive_as_text_and_reach_the_store_typed(s3, tmp_path):
    options = {"anon": "no", "region": "eu-west-1", "config_kwargs": {"read_timeout": "7"}}
    store = open_store(s3.url, {**s3.options, **options, "key": "0123\n"}, tmp_path)
    assert store.exists(s3.bucket)
    assert (store.anon, store.key) == (False, "0123")
    assert (store.s3.meta.region_name, store.s3.meta.config.read_timeout) == ("eu-west-1", 7)


@pytest.mark.parametrize("bucket", ["no-such-bucket", "testing:{secret}@deliveries"])
def test_a_store_that_refuses_stops_the_run_and_shows_no_secret(site, s3, bucket):
    secret = s3.options["secret"]
    url = f"s3://{bucket.format(secret=secret)}/kept"
    site.configure(top={"state": {"kept": url, "options": s3.options}})
    site.put("a.csv", stock(nut=1))
    with pytest.raises(StateError, match=r"^The kept files at s3://.* cannot be used") as caught:
        site.run()
    assert secret not in str(caught.value)
    assert not site.database.exists()


@pytest.mark.parametrize("url", ["s4://bucket/kept", "file:///kept"])
def test_only_an_object_store_may_be_a_url(site, url):
    site.configure(top={"state": {"kept": url}})
    with pytest.raises(SettingsError, match=r"^state\.kept: must be a folder's path, or an object"):
        site.run()


def test_a_missing_extra_is_named(site, s3, monkeypatch):
    monkeypatch.setitem(sys.modules, "s3fs", None)
    monkeypatch.delitem(sys.modules["fsspec.registry"]._registry, "s3", raising=False)
    site.configure(top={"state": {"kept": s3.url, "options": s3.options}})
    with pytest.raises(SettingsError, match="Install fileloop with its s3 extra"):
        site.run()
