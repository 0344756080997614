# PostgreSQL, Redis, Dagster and two workers. The UI is at http://127.0.0.1:3000.
#   POSTGRES_PASSWORD=... INBOX=/path/to/files docker compose -f deploy/compose.yaml up --build
# The password goes into URLs, so keep it to letters and digits.
name: fileloop

x-fileloop: &fileloop
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  restart: unless-stopped
  environment:
    DAGSTER_POSTGRES_URL: postgresql+psycopg2://fileloop:${POSTGRES_PASSWORD:?}@postgres/dagster
    FILELOOP_LEDGER_URL: postgresql://fileloop:${POSTGRES_PASSWORD:?}@postgres/ledger
    FILELOOP_TARGET_URL: postgresql://fileloop:${POSTGRES_PASSWORD:?}@postgres/warehouse
    CELERY_BROKER_URL: redis://redis:6379/0
    CELERY_RESULT_BACKEND: redis://redis:6379/1
  volumes:
    - ./fileloop.yaml:/srv/fileloop/fileloop.yaml:ro
    - ${INBOX:?name the folder that receives the files}:/srv/inbox
    - kept:/srv/kept
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: fileloop
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
      POSTGRES_DB: warehouse
    ports:
      - 127.0.0.1:5432:5432
    configs:
      - source: databases
        target: /docker-entrypoint-initdb.d/databases.sql
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which opens only once the databases are made.
      test: pg_isready --host 127.0.0.1 --username fileloop --dbname warehouse
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    restart: unless-stopped
    healthcheck:
      test: redis-cli ping
      interval: 2s
      retries: 30

  # Makes Dagster's tables once, so that the others do not race to make them.
  migrate:
    <<: *fileloop
    command: dagster instance migrate
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  daemon:
    <<: *fileloop
    command: dagster-daemon run

  webserver:
    <<: *fileloop
    command: dagster-webserver --host 0.0.0.0 --port 3000
    ports:
      - 127.0.0.1:3000:3000 # the UI has no login

  # Without --disable-prefetch, a busy worker holds on to a second run, and takes it along if it dies.
  worker:
    <<: *fileloop
    command: >-
      celery --app dagster_celery.app worker
      --concurrency 1 --max-tasks-per-child 1 --disable-prefetch
    deploy:
      replicas: 2 # max_concurrent_runs in dagster.yaml should match

configs:
  databases:
    content: |
      CREATE DATABASE dagster;
      CREATE DATABASE ledger;

volumes:
  postgres:
  kept:
