"""What every test shares: no telemetry, seeded property tests, and a private Dagster home."""

import os

from hypothesis import HealthCheck, settings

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
