import errno
import io
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest
from OpenSSL._util import lib as openssl

from fileloop_assets.errors import BadFile, SourceError
from fileloop_assets.sources import ftp_listing
from fileloop_assets_tests.servers.ftp import Files, ftp_server
from fileloop_assets_tests.sources.sites import Site, everywhere, fetched, listed

NO_MLSD = ("MLSD", "MLST")


@pytest.fixture
def serve(tmp_path):
    """Starts a server of the test's own, holding a.csv."""
    with ExitStack() as stack:

        def start(**how):
            server = stack.enter_context(ftp_server(tmp_path / "server", **how))
            site = stack.enter_context(Site(tmp_path, server.url, server.options, server.root))
            site.put("a.csv", b"0123456789")
            return server, site

        yield start


def test_a_wrong_password_is_tried_once_and_never_shown(serve):
    server, site = serve()
    server.handler.ftp_PASS = lambda self, line: self.respond(f"530 {line} is wrong.")
    source = site.open(url=server.url.replace("loader@", "loader:hunter%32@"), options={})
    with pytest.raises(SourceError, match=r"refused the login \(530 \*\*\* is wrong\)") as caught:
        source.list(everywhere)
    assert not caught.value.retryable
    assert "hunter" not in f"{caught.value} {source!r} {source.address('a.csv')}"
    assert server.commands.count(("PASS", "hunter2")) == 1


@pytest.mark.parametrize(
    ("how", "dropped", "words"),
    [
        ({"tls": True}, "ca_file", "not trusted: self.signed.*source.options.ca_file"),
        ({"tls": True, "certified": "127.0.0.2"}, "", "not trusted: IP address mismatch"),
        ({}, "", "does not offer TLS"),
    ],
)
def test_no_password_goes_to_a_server_that_has_not_proved_itself(serve, how, dropped, words):
    server, site = serve(**how)
    options = {key: value for key, value in server.options.items() if key != dropped}
    with pytest.raises(SourceError, match=words):
        site.open(url=server.url.replace("ftp:", "ftps:"), options=options).list(everywhere)
    assert "PASS" not in dict(server.commands)


def test_data_connections_reuse_the_tls_session(serve):
    server, site = serve(tls=True)
    reused = []

    class Data(server.handler.dtp_handler):
        def handle_ssl_established(self):
            reused.append(openssl.SSL_session_reused(self.socket._ssl))

    server.handler.dtp_handler = Data
    assert fetched(site.open(), "a.csv") == b"0123456789"
    assert set(reused) == {1}


@pytest.mark.parametrize("without", [(), NO_MLSD])
def test_names_in_gbk(serve, without):
    _, site = serve(encoding="gbk", without=without)
    site.put("北京/销售.csv", b"rows")
    source = site.open()
    assert fetched(source, "北京/销售.csv") == b"rows"
    assert source.move(listed(source)["北京/销售.csv"], "归档") == "归档/北京/销售.csv"
    assert site.contents("归档") == {"北京/销售.csv": b"rows"}


def test_a_server_with_only_the_oldest_commands_works(serve):
    _, site = serve(without=(*NO_MLSD, "FEAT", "MDTM", "SIZE"))
    source = site.open()
    assert fetched(source, "a.csv") == b"0123456789"
    assert source.move(listed(source)["a.csv"], "old") == "old/a.csv"


def test_active_mode_and_a_folder_below_the_logins_own(serve):
    server, site = serve()
    options = server.options | {"passive": "false"}
    source = site.open(url=server.url.replace("/in", "/~/in"), options=options)
    assert fetched(source, "a.csv") == b"0123456789"
    assert source.below_root("/in/old") == "old"
    assert "PASV" not in dict(server.commands)


def test_a_listing_asks_nothing_about_single_files(serve):
    server, site = serve()
    assert set(listed(site.open())) == {"a.csv"}
    assert [verb for verb, _ in server.commands].count("MLSD") == 1
    assert not [path for _, path in server.commands if "a.csv" in path]


def test_a_line_break_in_a_name_fails_that_file_and_sends_no_command(serve):
    server, site = serve()
    site.put("b\r\nDELE a.csv")
    source = site.open()
    with pytest.raises(BadFile, match="not safe"):
        fetched(source, "b\r\nDELE a.csv")
    assert fetched(source, "a.csv") == b"0123456789"
    assert "DELE" not in dict(server.commands)


def test_a_link_cannot_hide_behind_an_arrow_in_its_name(serve):
    _, site = serve()
    site.put("../private.csv")
    (site.root / "a -> b.csv").symlink_to("../private.csv")
    with pytest.raises(BadFile, match="outside the source"):
        fetched(site.open(), "a -> b.csv")


def send_short(server, times):
    """Have the server send half of the file, and call it a success."""
    real, left = server.handler.ftp_RETR, list(range(times))

    def retrieve(self, file):
        if not left:
            return real(self, file)
        left.pop()
        return self.push_dtp_data(b"01234", cmd="RETR")

    server.handler.ftp_RETR = retrieve


def test_a_short_download_is_fetched_again(serve):
    server, site = serve()
    send_short(server, 2)
    assert fetched(site.open(), "a.csv") == b"0123456789"


def test_a_download_that_is_always_short_fails_only_its_file(serve):
    server, site = serve()
    send_short(server, 99)
    with pytest.raises(BadFile, match="sent 5 of its 10 bytes") as caught:
        fetched(site.open(), "a.csv")
    assert caught.value.retryable


@pytest.mark.parametrize("verb", ["RNTO", "DELE"])
def test_a_change_whose_answer_is_lost_is_reported_as_done(serve, verb):
    server, site = serve()
    real = getattr(server.handler, f"ftp_{verb}")

    def act_and_hang_up(self, path):
        self.respond = lambda *args, **named: None
        real(self, path)
        self.close()

    setattr(server.handler, f"ftp_{verb}", act_and_hang_up)
    source = site.open()
    entry = listed(source)["a.csv"]
    if verb == "DELE":
        assert source.delete(entry)
    else:
        assert source.move(entry, "old") == "old/a.csv"


def test_a_closed_file_fails_alone_and_a_closed_folder_stops_the_listing(serve):
    class Closed(Files):
        def open(self, path, mode):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))

        def listdir(self, path):
            return self.open(path, "r") if path.endswith("closed") else super().listdir(path)

    server, site = serve()
    server.handler.abstracted_fs = Closed
    source = site.open()
    with pytest.raises(BadFile, match=r"a\.csv: cannot be read: 550 Permission denied"):
        fetched(source, "a.csv")
    site.put("closed/b.csv")
    with pytest.raises(SourceError, match="closed/ cannot be listed: 550 Permission denied"):
        source.list(everywhere)


def test_a_server_that_allows_one_login_at_a_time_serves_every_thread(serve):
    server, site = serve()
    source = site.open()
    entry = listed(source)["a.csv"]
    server.handler.ftp_PASS = lambda self, line: self.respond("530 Too many logins.")
    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(lambda _: source.fetch(entry, io.BytesIO()), range(40)))
    assert [verb for verb, _ in server.commands].count("PASS") > 1


@pytest.mark.parametrize(
    ("line", "name", "kind", "size", "when"),
    [
        ("-rw-r--r-- 1 ftp 50 2024 Mar 04  2025 a b.csv", "a b.csv", "file", 2024, "03-04 00:00"),
        ("-rw-r--r--+ 1 a 12 Jan  1 00:01 1 May 2 2020 x", "1 May 2 2020 x", "file", 12, "01-01"),
        ("drwxr-xr-x 2 0 0 4096 2025-03-04 10:11 old", "old", "folder", 4096, "03-04 10:11"),
        ("lrwxrwxrwx 1 0 0 5 3月  4  2025 new -> a.csv", "new", "link", 5, "03-04 00:00"),
        ("03-04-25  01:02PM             1,234 a b.csv", "a b.csv", "file", 1234, "03-04 13:02"),
        ("03-04-2025  13:02       <DIR>          old one", "old one", "folder", 0, "03-04 13:02"),
    ],
)
def test_list_lines_of_unix_and_windows_servers(line, name, kind, size, when):
    (one,) = ftp_listing.from_list(f"total 8\r\n{line}\r\n")
    assert (one.name, one.facts.kind, one.facts.size) == (name, kind, size)
    assert when in str(datetime.fromtimestamp(one.facts.modified, UTC))
    assert one.facts.modified > 0


def test_a_list_line_of_unknown_form_is_not_passed_over():
    with pytest.raises(OSError, match="unknown form"):
        ftp_listing.from_list("SALES.CSV;1  12  4-MAR-2025 10:11\r\n")
