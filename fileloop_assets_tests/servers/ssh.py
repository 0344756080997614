"""OpenSSH's own server on loopback, for the user who runs the tests."""

import getpass
import os
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from fileloop_assets_tests.servers.programs import free_port, program, wait_for


@dataclass(frozen=True)
class SshServer:
    url: str
    options: dict
    root: Path
    port: int
    user: str
    folder: Path
    """Holds the keys, `authorized_keys` and `sshd.log`."""


def make_key(path, kind="ed25519", passphrase="", *more):
    """Write a new key pair, and return the public key's line."""
    keygen = program("ssh-keygen", "openssh-client")
    command = [keygen, "-q", "-t", kind, "-a", "1", "-N", passphrase, "-C", "", "-f", path, *more]
    subprocess.run(command, check=True)
    return Path(f"{path}.pub").read_text()


@contextmanager
def ssh_server(folder, settings=""):
    """Serve `folder/root` over SFTP. `settings` are lines for sshd_config, which win over ours."""
    sshd = program("sshd", "openssh-server")
    folder = Path(folder).resolve()
    (root := folder / "root").mkdir(parents=True, exist_ok=True)
    host_key = make_key(folder / "host_key")
    make_key(folder / "host_key_ecdsa", "ecdsa")
    (folder / "authorized_keys").write_text(make_key(folder / "key"))
    port, user = free_port(), getpass.getuser()
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {host_key}")
    (folder / "sshd_config").write_text(
        f"""{settings}
        ListenAddress 127.0.0.1:{port}
        HostKey "{folder}/host_key"
        HostKey "{folder}/host_key_ecdsa"
        AuthorizedKeysFile "{folder}/authorized_keys"
        PidFile none
        StrictModes no
        UsePAM no
        PasswordAuthentication no
        KbdInteractiveAuthentication no
        PermitUserRC no
        MaxStartups 100
        Subsystem sftp internal-sftp
        ForceCommand internal-sftp
        """
    )
    if os.geteuid() == 0:
        # As root, sshd insists on the empty folder that its system service would have made.
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
    (log := folder / "sshd.log").touch()
    process = subprocess.Popen([sshd, "-D", "-f", folder / "sshd_config", "-E", log])
    try:
        wait_for(lambda: "listening" in log.read_text() or process.poll() is not None, "sshd")
        assert process.poll() is None, log.read_text()
        options = {"key_file": str(folder / "key"), "known_hosts": str(folder / "known_hosts")}
        url = f"sftp://{user}@127.0.0.1:{port}{quote(str(root))}"
        yield SshServer(url, options, root, port, user, folder)
    finally:
        process.terminate()
        process.wait()
