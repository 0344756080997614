# Dagster for more than one machine: its storage in PostgreSQL, its runs on Celery workers.
# The daemon, the webserver and every worker need this file in DAGSTER_HOME, and these variables:
#   DAGSTER_POSTGRES_URL    postgresql+psycopg2://user:password@host/dagster
#   CELERY_BROKER_URL       redis://host:6379/0
#   CELERY_RESULT_BACKEND   redis://host:6379/1
# The URL must name psycopg2: SQLAlchemy takes a plain postgresql:// to mean another driver.

run_storage:
  module: dagster_postgres.run_storage
  class: PostgresRunStorage
  config: &postgres
    postgres_url:
      env: DAGSTER_POSTGRES_URL

schedule_storage:
  module: dagster_postgres.schedule_storage
  class: PostgresScheduleStorage
  config: *postgres

# Dagster's own tables, written in batches over a connection that stays open.
event_log_storage:
  module: fileloop_assets.orchestration.event_log
  class: PostgresEventLog
  config: *postgres

run_launcher:
  module: dagster_celery.launcher
  class: CeleryRunLauncher
  config:
    broker:
      env: CELERY_BROKER_URL
    backend:
      env: CELERY_RESULT_BACKEND

concurrency:
  runs:
    # Set it to the number of worker processes, so that runs wait here and not in Redis.
    max_concurrent_runs: 2

run_queue:
  dequeue_interval_seconds: 1

# Fails a run that no worker took up, or whose cancelling never ended.
run_monitoring:
  enabled: true
  start_timeout_seconds: 300
  cancel_timeout_seconds: 180
  poll_interval_seconds: 30

# A worker's files are out of the webserver's reach, and all that matters is in the event log.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

# A sensor ticks every few seconds, and by default every idle tick is kept for a week.
retention:
  sensor:
    purge_after_days:
      skipped: 1

telemetry:
  enabled: false

nux:
  enabled: false
