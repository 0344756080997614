"""moto's S3 server on loopback."""

import os
import secrets
import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any
from unittest import mock

import boto3

from fileloop_assets_tests.servers.programs import free_port, is_listening, wait_for


@dataclass(frozen=True)
class S3Server:
    url: str
    options: dict
    port: int
    bucket: str
    client: Any
    """A boto3 client of this server."""

    def put(self, file, data):
        """Store a file below `url`."""
        self.client.put_object(Bucket=self.bucket, Key=f"in/{file}", Body=data)


@contextmanager
def s3_server():
    """Serve one bucket. Meanwhile the environment points every AWS client at it, and only at it."""
    port = free_port()
    endpoint, secret = f"http://127.0.0.1:{port}", f"dummy-{secrets.token_hex(8)}"
    environment = {
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": secret,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    with mock.patch.dict(os.environ):
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            del os.environ[name]
        os.environ.update(environment)
        process = subprocess.Popen(
            [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            with closing(boto3.Session().client("s3", endpoint_url=endpoint)) as client:
                wait_for(lambda: is_listening(port) or process.poll() is not None, "moto")
                assert process.poll() is None, "moto did not start"
                client.create_bucket(Bucket="deliveries")
                options = {"endpoint_url": endpoint, "key": "testing", "secret": secret}
                yield S3Server("s3://deliveries/in", options, port, "deliveries", client)
        finally:
            process.terminate()
            process.wait()
