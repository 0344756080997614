"""One server of each kind for all tests, and a fresh folder on it for each."""

import uuid

import pytest

from fileloop_assets.sources import pool
from fileloop_assets_tests.servers.ftp import ftp_server
from fileloop_assets_tests.servers.s3 import s3_server
from fileloop_assets_tests.servers.ssh import ssh_server
from fileloop_assets_tests.sources.sites import BucketSite, Site


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path):
    monkeypatch.setattr(pool, "PAUSES", (0,) * len(pool.PAUSES))
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)


@pytest.fixture(scope="package")
def sftp(tmp_path_factory):
    with ssh_server(tmp_path_factory.mktemp("sftp")) as server:
        yield server


@pytest.fixture(scope="package")
def ftp(tmp_path_factory):
    with ftp_server(tmp_path_factory.mktemp("ftp")) as server:
        yield server


@pytest.fixture(scope="package")
def ftps(tmp_path_factory):
    with ftp_server(tmp_path_factory.mktemp("ftps"), tls=True) as server:
        yield server


@pytest.fixture(scope="package")
def ftp_no_mlsd(tmp_path_factory):
    with ftp_server(tmp_path_factory.mktemp("ftp"), without=("MLSD", "MLST")) as server:
        yield server


@pytest.fixture(scope="package")
def s3():
    with s3_server() as server:
        yield server


@pytest.fixture(params=["local", "sftp", "ftp", "ftps", "ftp_no_mlsd", "s3"])
def site(request, tmp_path):
    kind, name = request.param, uuid.uuid4().hex
    if kind == "local":
        made = Site(tmp_path, "files/in", {}, tmp_path / "files" / "in")
    elif kind == "s3":
        made = BucketSite(tmp_path, request.getfixturevalue(kind), name)
    else:
        server = request.getfixturevalue(kind)
        path = None if kind == "sftp" else f"/in/{name}/in"
        url, root = f"{server.url}/{name}/in", server.root / name / "in"
        made = Site(tmp_path, url, server.options, root, path)
    with made:
        yield made
