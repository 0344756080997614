"""Servers that drop, stall or are not there."""

import io
import random
import re
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from fileloop_assets.errors import SourceError
from fileloop_assets_tests.sources.relay import Relay
from fileloop_assets_tests.sources.sites import everywhere, fetched, listed

remote = pytest.mark.parametrize("site", ["sftp", "ftp", "ftps", "s3"], indirect=True)


@pytest.fixture
def relay(site):
    """Puts a relay between the site's sources and its server."""
    port = re.search(r":(\d+)", site.options.get("endpoint_url", site.url))[1]
    with closing(Relay(int(port))) as relay:
        site.url = site.url.replace(f":{port}", f":{relay.port}")
        site.options = dict(site.options)
        if "endpoint_url" in site.options:
            site.options["endpoint_url"] = f"http://127.0.0.1:{relay.port}"
        if "known_hosts" in site.options:
            with open(site.options["known_hosts"]) as file:  # noqa: PTH123
                line = file.read().replace(f":{port}", f":{relay.port}")
            (site.folder / "known_hosts").write_text(line)
            site.options["known_hosts"] = "known_hosts"
        yield relay


@pytest.mark.parametrize("site", ["sftp", "ftp", "ftps"], indirect=True)
def test_connections_are_opened_late_reused_and_limited(site, relay):
    for number in range(20):
        site.put(f"{number}.csv")
    source = site.open(connections=2)
    source.address()
    assert source.below_root("archive") == "archive"
    assert relay.connections == 0
    with ThreadPoolExecutor(6) as threads:
        assert all(
            threads.map(lambda one: source.fetch(one, io.BytesIO()), source.list(everywhere))
        )
    assert relay.connections in (1, 2)


@remote
def test_a_connection_that_died_while_idle_is_replaced(site, relay):
    site.put("a.csv", b"a")
    source = site.open()
    entry = listed(source)["a.csv"]
    relay.cut()
    assert source.move(entry, "old") == "old/a.csv"
    assert site.contents() == {"old/a.csv": b"a"}


@pytest.mark.parametrize("site", ["sftp", "s3"], indirect=True)
def test_a_download_that_is_cut_starts_again_in_an_empty_sink(site, relay):
    class Sink(io.BytesIO):
        rewinds = 0

        def seek(self, at):
            self.rewinds += 1
            return super().seek(at)

    site.put("a.csv", data := random.randbytes(10_000_000))
    source, sink = site.open(), Sink()
    entry = listed(source)["a.csv"]
    relay.cut_after(9_000_000)
    assert source.fetch(entry, sink)
    assert (sink.rewinds, sink.getvalue() == data) == (1, True)


@remote
def test_a_server_that_accepts_and_says_nothing_times_out(site, relay):
    relay.is_stalled = True
    with pytest.raises(SourceError, match=r"no answer for 0.2 s.*timeout_seconds") as caught:
        site.open(timeout_seconds=0.2).list(everywhere)
    assert caught.value.retryable


@pytest.mark.parametrize("site", ["sftp", "ftp"], indirect=True)
def test_a_server_that_stalls_after_the_login_times_out_and_is_used_again_later(site, relay):
    site.put("a.csv", b"a")
    source = site.open(timeout_seconds=1)
    entry = listed(source)["a.csv"]
    relay.is_stalled = True
    with pytest.raises(SourceError, match="no answer"):
        source.fetch(entry, io.BytesIO())
    relay.is_stalled = False
    assert fetched(source, "a.csv") == b"a"


@remote
def test_a_server_that_is_gone_is_a_passing_fault_with_no_secret(site, relay):
    relay.close()
    source = site.open()
    with pytest.raises(SourceError, match="onnect") as caught:
        source.list(everywhere)
    assert caught.value.retryable
    assert caught.value.__context__ is None
    shown = "".join(traceback.format_exception(caught.value)) + repr(source)
    assert not [key for key in ("password", "secret") if site.options.get(key, "\0") in shown]


@pytest.mark.parametrize("site", ["sftp"], indirect=True)
def test_a_broken_handshake_logs_nothing_and_leaves_no_timer_behind(site, relay, caplog):
    relay.cut_after(0)
    assert site.open().list(everywhere) == []
    assert relay.connections == 2
    assert [record for record in caplog.records if record.levelname != "DEBUG"] == []
    timers = [one for one in threading.enumerate() if isinstance(one, threading.Timer)]
    assert all(timer.finished.is_set() for timer in timers)
