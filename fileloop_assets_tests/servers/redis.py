"""A throwaway Redis server on loopback."""

import subprocess
from contextlib import contextmanager

from fileloop_assets_tests.servers.programs import free_port, is_listening, program, wait_for


@contextmanager
def redis_server():
    """The URL of a running server that keeps nothing on disk. Add `/0` to name a database."""
    port = free_port()
    options = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--appendonly", "no"]
    process = subprocess.Popen(
        [program("redis-server", "redis-server"), *options],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
    )
    try:
        wait_for(lambda: is_listening(port) or process.poll() is not None, "Redis to start")
        assert process.poll() is None, "Redis did not start"
        yield f"redis://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()
