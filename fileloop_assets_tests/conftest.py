"""What every test shares: no telemetry, seeded property tests, and a private Dagster home."""

import os

import pytest
from hypothesis import HealthCheck, settings

from fileloop_assets.loop.workers import Workers
from fileloop_assets_tests.site import Site

os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
os.environ.pop("DAGSTER_HOME", None)
os.environ.pop("FILELOOP_CONFIG", None)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def workers():
    with Workers() as pool:
        yield pool


@pytest.fixture
def site(tmp_path, workers):
    return Site(tmp_path / "site", workers)
