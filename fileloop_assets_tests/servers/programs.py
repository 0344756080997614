"""Finding server programs and free loopback ports."""

import os
import random
import shutil
import signal
import socket
import time
from contextlib import suppress
from pathlib import Path

import pytest

# Below the ports that the system gives to outgoing connections, and apart for each test worker.
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_PORTS = range(20_000 + _WORKER, 32_000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")))
_untried = iter(random.Random(os.getpid()).sample(_PORTS, len(_PORTS)))


def program(name, package):
    """The path of a server program. Without it the test skips, or fails under CI."""
    extra = ["/usr/sbin", *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin")))]
    if found := shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *extra])):
        return found
    hint = f"{name} is not installed: apt-get install {package}"
    return pytest.fail(hint) if os.environ.get("CI") else pytest.skip(hint)


def interruptible():
    """For `preexec_fn`: a shell's background job ignores Ctrl-C, and its children would too."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def free_port():
    """A port that stays free while its server starts, or restarts."""
    for port in _untried:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise AssertionError("no port is free")


def wait_for(condition, what, seconds=60):
    """Poll until the condition gives something true, and return it."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
