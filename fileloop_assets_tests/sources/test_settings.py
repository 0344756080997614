import subprocess
import sys

import fsspec
import pytest

from fileloop_assets.errors import SettingsError
from fileloop_assets.sources import open_source
from fileloop_assets.sources.options import Options
from fileloop_assets.sources.store_options import s3_arguments
from fileloop_assets_tests.pipelines import make_pipeline


def pipeline(folder, url, **options):
    return make_pipeline(folder, source={"url": url, "options": options})


@pytest.mark.parametrize(
    ("url", "options", "key", "words"),
    [
        ("inbox", {"password": "hunter2"}, "options.password", "It takes none"),
        ("sfpt://u:hunter2@127.0.0.1/in", {}, "url", 'Did you mean "sftp"'),
        ("https://127.0.0.1/in?token=hunter2", {}, "url", "kind of source"),
        ("sftp:/u:hunter2@127.0.0.1/in", {}, "url", "two slashes"),
        ("sftp:///in", {}, "url", "must look like sftp://user@host:22/folder"),
        ("sftp://u:hunter2/in", {}, "url", "must look like"),
        ("ftp://u:hunter2@127.0.0.1/a@b", {}, "url", "%40"),
        ("ftp://127.0.0.1/a%0D%0ADELE", {}, "url", "line break"),
        ("file://server/share", {}, "url", "three slashes"),
        ("sftp://127.0.0.1/in", {"keyfile": "k"}, "options.keyfile", 'Did you mean "key_file"'),
        ("sftp://127.0.0.1/in", {"agent": "maybe"}, "options.agent", "true or false"),
        ("sftp://127.0.0.1/in", {"host_key": "ab:cd"}, "options.host_key", "SHA256:"),
        ("ftp://127.0.0.1/in", {"password": ["hunter2"]}, "options.password", "must be text"),
        ("ftp://127.0.0.1/in", {"password": "hunter2\n"}, "options.password", "line break"),
        ("ftp://127.0.0.1/in", {"ca_file": "ca.pem"}, "options.ca_file", "plain FTP"),
        ("ftps://127.0.0.1/in", {"encoding": "utf-16"}, "options.encoding", "gbk"),
        ("s3://id:hunter2/x@bucket/in", {}, "url", "s3://bucket/prefix"),
        ("s3://bucket/in", {"endpoint": "x"}, "options.endpoint", 'Did you mean "endpoint_url"'),
        ("s3://bucket/in", {"client_kwargs": "x"}, "options.client_kwargs", "group of settings"),
        ("zip://in", {"target_protocl": "file"}, "options.target_protocl", "target_protocol"),
    ],
)
def test_a_mistake_is_refused_with_its_key_and_no_secret(tmp_path, url, options, key, words):
    with pytest.raises(SettingsError) as caught:
        open_source(pipeline(tmp_path, url, **options))
    assert str(caught.value).startswith(f"pipelines.sales.source.{key}: ")
    assert words in str(caught.value)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("rest", "parts", "password"),
    [
        ("host", ("host", 22, None, "."), None),
        ("me@host/~/in", ("host", 22, "me", "in"), None),
        ("me@corp@host:23/a%20b#1", ("host", 23, "me@corp", "/a b#1"), None),
        ("me@host/a@b", ("host", 22, "me", "/a@b"), None),
        ("me:p%2Fw@[::1]:23/in", ("::1", 23, "me", "/in"), "p/w"),
        ("me:p@#?:w@host/in", ("host", 22, "me", "/in"), "p@#?:w"),
        ("me:p/w@host/in", ("host", 22, "me", "/in"), "p/w"),
    ],
)
def test_a_url_is_taken_apart(tmp_path, rest, parts, password):
    options = Options(pipeline(tmp_path, f"sftp://{rest}"))
    server = options.server(22)
    assert (server[:4], options.password()) == (parts, password)
    assert not password or server.address.startswith("sftp://me@")


def test_store_options_get_their_types_but_secrets_stay_text(tmp_path):
    config = {"read_timeout": "7", "s3": {"use_accelerate_endpoint": "false"}}
    options = {"anon": "false", "secret": "007", "region": "eu", "ca_file": "ca.pem"}
    given = s3_arguments(pipeline(tmp_path, "s3://b", config_kwargs=config, **options))
    assert (given["anon"], given["secret"]) == (False, "007")
    assert given["client_kwargs"] == {"region_name": "eu", "verify": str(tmp_path / "ca.pem")}
    assert given["config_kwargs"]["read_timeout"] == 7
    assert given["config_kwargs"]["s3"] == {"use_accelerate_endpoint": False}


def test_a_missing_extra_says_what_to_install(tmp_path, monkeypatch):
    def missing(scheme):
        raise ImportError("Install s3fs to access S3")

    monkeypatch.setattr(fsspec, "get_filesystem_class", missing)
    with pytest.raises(SettingsError, match="pip install s3fs"):
        open_source(pipeline(tmp_path, "s3://bucket/in"))


def test_only_the_library_in_use_is_imported():
    script = """if True:
        import sys
        from fileloop_assets.settings.model import Pipeline
        from fileloop_assets.sources import open_source
        for url in ("inbox", "ftp://127.0.0.1/in"):
            open_source(Pipeline(source={"url": url}))
            print(sorted({"paramiko", "fsspec", "ftplib"} & set(sys.modules)))
    """
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"[]", b"['ftplib']"]
