"""Whole runs over SFTP, FTP and S3, against real servers on loopback."""

import os
import socket
import time
import uuid
from types import SimpleNamespace
from unittest import mock

import pytest
from click.testing import CliRunner

from fileloop_assets.cli.main import main
from fileloop_assets.loop import sync
from fileloop_assets.sources import pool
from fileloop_assets.sources.folder import Folder
from fileloop_assets_tests.servers.ftp import ftp_server
from fileloop_assets_tests.servers.s3 import s3_server
from fileloop_assets_tests.servers.ssh import ssh_server
from fileloop_assets_tests.site import stock
from fileloop_assets_tests.sources.sites import BucketSite
from fileloop_assets_tests.sources.sites import Site as ServerFolder

HOUR = 3600


@pytest.fixture(scope="module")
def sftp(tmp_path_factory):
    with ssh_server(tmp_path_factory.mktemp("sftp")) as server:
        yield server


@pytest.fixture(scope="module")
def ftp(tmp_path_factory):
    with ftp_server(tmp_path_factory.mktemp("ftp")) as server:
        yield server


@pytest.fixture(scope="module")
def s3():
    with s3_server() as server:
        yield server


@pytest.fixture(params=["sftp", "ftp", "s3"])
def remote(request, site):
    """A fresh folder on a server. `use` makes it the site's source."""
    server, name = request.getfixturevalue(request.param), uuid.uuid4().hex
    if request.param == "s3":
        folder = BucketSite(site.folder, server, name)
    else:
        url = f"{server.url}/{name}"
        folder = ServerFolder(site.folder, url, server.options, server.root / name)
    folder.kind, folder.port = request.param, server.port

    def use(**source):
        site.configure({"url": folder.url, "options": folder.options, **source})

    folder.use = use
    use()
    return folder


def fileloop(site, *words, code, **variables):
    """The command, in this process. It sets DAGSTER_HOME, which must not outlast it."""
    with mock.patch.dict(os.environ, variables):
        done = CliRunner().invoke(main, [*words, str(site.config)], catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done.output


def data(**quantities):
    return stock(**quantities).encode()


def test_only_new_and_corrected_files_are_downloaded(site, remote, monkeypatch):
    downloads, fetch = [], Folder.fetch

    def counted(source, entry, sink):
        downloads.append(entry.file)
        return fetch(source, entry, sink)

    monkeypatch.setattr(Folder, "fetch", counted)
    remote.put("a.csv", data(nut=1, bolt=2))
    remote.put("b.csv", data(pin=3))
    site.run()
    site.run()
    assert sorted(downloads) == ["a.csv", "b.csv"]
    remote.put("a.csv", data(nut=7, clip=8))
    site.run()
    site.database.unlink()
    site.run()
    assert downloads[2:] == ["a.csv"]
    assert site.rows() == [("clip", 8), ("nut", 7), ("pin", 3)]


def test_a_file_is_archived_with_its_companion(site, remote):
    remote.use(control_file="{stem}.ctrl", after_load="archive", on_change="append", recursive=True)
    remote.put("early.csv", data(pin=9))
    for qty in (1, 22):
        remote.put("a.csv", data(nut=qty))
        remote.put("a.ctrl", f"sum.qty={qty}".encode())
        site.run()
    assert site.rows() == [("nut", 1), ("nut", 22)]
    assert remote.contents() == {
        "early.csv": data(pin=9),
        "archive/a.csv": data(nut=1),
        "archive/a.ctrl": b"sum.qty=1",
        "archive/a.1.csv": data(nut=22),
        "archive/a.1.ctrl": b"sum.qty=22",
    }


@pytest.mark.parametrize("ahead", [7 * HOUR, -7 * HOUR])
def test_a_server_clock_that_is_off_neither_blocks_nor_hurries(site, remote, monkeypatch, ahead):
    real, skipped, waits = time.time, [0.0], []
    # A store sets its objects' times itself, so there our own clock is put off instead.
    own_error = 0 if remote.root else -ahead
    clock = SimpleNamespace(time=lambda: real() + own_error + skipped[0])
    monkeypatch.setattr("fileloop_assets.loop.look.time", clock)

    def put(file, content):
        remote.put(file, content)
        if remote.root:
            os.utime(remote.root / file, (real() + ahead,) * 2)

    def sleep(seconds):
        waits.append(seconds)
        skipped[0] += seconds
        put("growing.csv", data(bolt=2, clip=3))

    monkeypatch.setattr(sync, "time", SimpleNamespace(time=clock.time, sleep=sleep))
    remote.use(settle_seconds=600)
    put("whole.csv", data(nut=1))
    put("growing.csv", data(bolt=2))
    site.run()
    assert site.rows() == [("nut", 1)]
    assert site.states()["growing.csv"] == "waiting"
    skipped[0] += 601
    site.run()
    assert site.rows() == [("bolt", 2), ("clip", 3), ("nut", 1)]
    assert len(waits) == 1
    assert waits[0] < 601


def test_an_unreachable_source_exits_2_and_retracts_nothing(site, remote, monkeypatch):
    monkeypatch.setattr(pool, "PAUSES", (0,) * len(pool.PAUSES))
    remote.use(on_missing="retract")
    remote.put("a.csv", data(nut=1))
    site.run()
    # A port that is ours and does not listen refuses every connection.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        live, dead = (f"127.0.0.1:{port}" for port in (remote.port, closed.getsockname()[1]))
        site.config.write_text(site.config.read_text().replace(live, dead))
        fileloop(site, "run", code=2)
    assert site.rows() == [("nut", 1)]
    assert site.sql("SELECT state FROM sales_files") == [("loaded",)]


def test_a_password_is_in_no_output_no_state_and_no_target(site, remote, capfd):
    right = remote.options.get("password") or remote.options.get("secret") or "pw-never-asked-for"
    wrong = "pw-mistyped-5f2c"
    remote.put("a.csv", data(nut=1))
    remote.put("bad.csv", b"item,qty\nnut,1\nbolt,2,500\n")
    outputs = []

    def command(secret, *words, code):
        outputs.append(fileloop(site, *words, code=code, SECRET=secret))

    if remote.kind == "s3":
        remote.use(options={**remote.options, "secret": "${SECRET}"})
    else:
        url = remote.url.replace("@", ":${SECRET}@")
        options = {key: one for key, one in remote.options.items() if key != "password"}
        remote.use(url=url, options=options)
    command(right, "run", code=1)
    command(right, "status", "--json", code=0)
    command(right, "history", code=0)
    # sshd takes only the key and moto takes any secret, so there the refusal has another cause.
    if remote.kind == "sftp":
        remote.use(url=url, options={"known_hosts": options["known_hosts"]})
    elif remote.kind == "s3":
        remote.use(url="s3://missing/in", options={**remote.options, "secret": "${SECRET}"})
    command(wrong, "run", code=2)
    command(wrong, "check", code=2)

    outputs += capfd.readouterr()
    assert site.rows() == [("nut", 1)]
    stored = {path: path.read_bytes() for path in site.folder.rglob("*") if path.is_file()}
    assert any("dagster" in path.parts and b"bad.csv" in one for path, one in stored.items())
    for secret in (right, wrong):
        assert secret not in "".join(outputs)
        assert [path for path, one in stored.items() if secret.encode() in one] == []
