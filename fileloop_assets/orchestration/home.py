"""Where the Dagster instance lives. This module does not import Dagster."""

import os

from fileloop_assets.settings.project import Project
from fileloop_assets.state.locks import disk_error

_OWN_SETTINGS = """\
# Written by fileloop, which leaves this file alone once it exists.
telemetry:
  enabled: false
nux:
  enabled: false
event_log_storage:
  module: fileloop_assets.orchestration.event_log
  class: SqliteEventLog
  config:
    base_dir:
      env: DAGSTER_HOME
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
python_logs:
  python_log_level: WARNING
run_queue:
  dequeue_interval_seconds: 1
run_monitoring:
  enabled: true
"""


def dagster_environment(project: Project) -> dict[str, str]:
    """The variables that lead Dagster to the user's instance, or else to the project's own."""
    if os.environ.get("DAGSTER_HOME"):
        return {}
    home = project.state_dir / "dagster"
    settings = home / "dagster.yaml"
    try:
        if not settings.exists():
            home.mkdir(parents=True, exist_ok=True)
            temporary = home / f"dagster.yaml.{os.getpid()}"
            temporary.write_text(_OWN_SETTINGS, "utf-8")
            temporary.replace(settings)
    except OSError as error:
        raise disk_error(home, error) from None
    return {"DAGSTER_HOME": str(home)}
