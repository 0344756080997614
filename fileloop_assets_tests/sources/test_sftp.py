import io
import random
import shutil
import subprocess
import tempfile
import tracemalloc
import uuid
from pathlib import Path

import pytest

from fileloop_assets.errors import BadFile, SourceError
from fileloop_assets.sources.sftp_wire import Wire
from fileloop_assets_tests.servers.programs import program, wait_for
from fileloop_assets_tests.servers.ssh import make_key, ssh_server
from fileloop_assets_tests.sources.odd_sftp import odd_sftp
from fileloop_assets_tests.sources.sites import Site, everywhere, fetched, listed


@pytest.fixture
def site(sftp, tmp_path):
    name = uuid.uuid4().hex
    with Site(tmp_path, f"{sftp.url}/{name}", sftp.options, sftp.root / name) as site:
        yield site


def log_in(site, **options):
    given = {key: str(value) for key, value in (site.options | options).items() if value}
    assert site.open(options=given).list(everywhere) == []


def refusal(site, **options):
    with pytest.raises(SourceError) as caught:
        log_in(site, **options)
    assert not caught.value.retryable
    return str(caught.value)


def run_last_line(message):
    subprocess.run(message.splitlines()[-1], shell=True, check=True, capture_output=True)


def fingerprint(key):
    return subprocess.check_output(["ssh-keygen", "-lf", key], text=True).split()[1]


def test_an_unknown_host_is_refused_with_its_fingerprint_and_a_command_that_works(site, sftp):
    (site.folder / "user").mkdir()
    message = refusal(site, known_hosts=None)
    assert fingerprint(sftp.folder / "host_key.pub") in message
    assert str(site.folder / "user/.ssh/known_hosts") in message.splitlines()[-1]
    run_last_line(message)
    log_in(site, known_hosts=None)


def test_a_changed_host_key_is_refused_as_such(site, sftp):
    (site.folder / "hosts").write_text(f"[127.0.0.1]:{sftp.port} {make_key(site.folder / 'old')}")
    message = refusal(site, known_hosts="hosts")
    assert "host key has changed" in message
    run_last_line(message)
    assert "is not in" in refusal(site, known_hosts="hosts")


def test_known_hosts_is_read_as_openssh_reads_it(site, sftp):
    hosts, name = site.folder / "hosts", f"[127.0.0.1]:{sftp.port}"
    second_key = (sftp.folder / "host_key_ecdsa.pub").read_text()
    hosts.write_text(f"{name} {second_key}")
    subprocess.run(["ssh-keygen", "-Hf", hosts], check=True, capture_output=True)
    log_in(site, known_hosts="hosts")
    hosts.write_text(f"# note\nbroken\n|1|x y z\nother,[127.0.0.?]:* {second_key}")
    log_in(site, known_hosts="hosts")
    hosts.write_text(f"*,!{name} {second_key}127.0.0.1 {second_key}")
    assert "is not in" in refusal(site, known_hosts="hosts")
    hosts.write_text(f"{name} {second_key}@revoked * {second_key}")
    assert "is revoked" in refusal(site, known_hosts="hosts")


def test_a_fingerprint_in_the_settings_takes_the_place_of_known_hosts(site, sftp):
    log_in(site, known_hosts=None, host_key=fingerprint(sftp.folder / "host_key.pub"))
    wrong = fingerprint(sftp.folder / "key.pub")
    assert "not the one in source.options.host_key" in refusal(site, host_key=wrong)


@pytest.mark.parametrize(
    "how",
    [("ed25519",), ("ecdsa", "-m", "PKCS8"), ("rsa", "-b", "2048", "-m", "PEM")],
    ids=lambda how: how[0],
)
def test_a_locked_key_opens_with_its_passphrase_only(site, sftp, how):
    with (sftp.folder / "authorized_keys").open("a") as allowed:
        allowed.write(make_key(site.folder / "key", how[0], "open sesame", *how[1:]))
    log_in(site, key_file="key", passphrase="open sesame")
    assert "Set source.options.passphrase" in refusal(site, key_file="key")
    assert "passphrase is wrong" in refusal(site, key_file="key", passphrase="guess")


def test_each_failed_login_says_what_is_wrong(site, sftp):
    make_key(site.folder / "stranger")
    assert "refused the login" in refusal(site, key_file="stranger")
    assert "is not a private key" in refusal(site, key_file="stranger.pub")
    assert "nothing to log in with" in refusal(site, key_file=None)
    message = refusal(site, key_file=(sftp.folder / "key").read_text())
    assert "key_file cannot be read" in message
    assert "PRIVATE" not in message


def test_with_no_key_set_the_users_own_is_tried(site, sftp):
    (site.folder / "user/.ssh").mkdir(parents=True)
    shutil.copy(sftp.folder / "key", site.folder / "user/.ssh/id_ed25519")
    log_in(site, key_file=None)


def test_an_agent_is_used_unless_turned_off(site, sftp, monkeypatch):
    # The path of a socket must be short, which pytest's folders are not.
    socket = Path(site.enter_context(tempfile.TemporaryDirectory()), "agent")
    command = [program("ssh-agent", "openssh-client"), "-D", "-a", socket]
    agent = site.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
    site.callback(agent.terminate)
    monkeypatch.setenv("SSH_AUTH_SOCK", str(socket))
    add = ["ssh-add", sftp.folder / "key"]
    wait_for(lambda: subprocess.run(add, capture_output=True).returncode == 0, "the agent")
    log_in(site, key_file=None)
    assert "nothing to log in with" in refusal(site, key_file=None, agent="false")


def test_a_password_logs_in_and_a_wrong_one_is_not_shown(tmp_path):
    with odd_sftp({}, "pä55") as (url, options, _), Site(tmp_path, url, options) as site:
        log_in(site)
        message = refusal(site, password="hunter2")
    assert 'refused the login of "me"' in message
    assert "hunter2" not in message


def test_names_that_a_server_makes_up_are_failed_files_and_never_asked_for(tmp_path):
    names = ["../up.csv", "/etc/abs.csv", "..\\up.csv", "x\\..\\..\\up.csv", "nul\0.csv"]
    files = dict.fromkeys([*names, "..", "a.csv"], b"a")
    with odd_sftp(files) as (url, options, opened), Site(tmp_path, url, options) as site:
        source = site.open()
        assert fetched(source, "a.csv") == b"a"
        odd = [entry for entry in source.list(everywhere) if entry.file != "a.csv"]
        assert len(odd) == len(names)
        for entry in odd:
            assert "/" not in entry.file
            with pytest.raises(BadFile, match="not safe"):
                source.fetch(entry, io.BytesIO())
    assert opened == ["/in/a.csv"]


def test_a_server_that_cuts_every_block_short_still_gives_the_whole_file(tmp_path):
    files = {"a.csv": random.randbytes(200_000), "closed.csv": None}
    with odd_sftp(files, most_per_read=10_000) as served, Site(tmp_path, *served[:2]) as site:
        source = site.open()
        with pytest.raises(BadFile, match=r"closed\.csv: cannot be read: Permission denied"):
            fetched(source, "closed.csv")
        assert fetched(source, "a.csv") == files["a.csv"]


def test_a_server_without_gcm_that_renews_its_keys_often_works(tmp_path):
    with (
        ssh_server(tmp_path / "server", "Ciphers aes128-ctr\nRekeyLimit 1M") as server,
        Site(tmp_path, server.url, server.options, server.root) as site,
    ):
        site.put("a.csv", data := random.randbytes(5_000_000))
        assert fetched(site.open(), "a.csv") == data


def test_names_in_gbk(site):
    site.put("销售.csv".encode("gbk").decode(errors="surrogateescape"), b"rows")
    assert fetched(site.open(options=site.options | {"encoding": "gbk"}), "销售.csv") == b"rows"


def test_a_small_file_takes_two_round_trips(site, monkeypatch):
    site.put("a.csv")
    source, sent, real = site.open(), [], Wire.send
    entry = listed(source)["a.csv"]
    monkeypatch.setattr(Wire, "send", lambda wire: (sent.append(bool(wire._outgoing)), real(wire)))
    assert source.fetch(entry, io.BytesIO())
    assert sum(sent) == 2


def test_a_large_file_passes_through_little_memory(site):
    class Discard:
        def write(self, data):
            pass

    with (site.root / "a.csv").open("wb") as file:
        file.truncate(80_000_000)
    source = site.open()
    entry = listed(source)["a.csv"]
    tracemalloc.start()
    try:
        assert source.fetch(entry, Discard())
        assert tracemalloc.get_traced_memory()[1] < 25_000_000
    finally:
        tracemalloc.stop()
