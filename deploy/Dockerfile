# One image for the daemon, the webserver and the workers. Build it from the repository's root:
#   docker build -f deploy/Dockerfile -t fileloop .
FROM python:3.12-slim

COPY pyproject.toml constraints.txt README.md LICENSE /src/
COPY fileloop_assets /src/fileloop_assets
RUN pip install --no-cache-dir -c /src/constraints.txt "/src[celery,mysql,s3]" \
    && rm -r /src \
    && useradd --create-home --uid 1000 fileloop \
    && install -d -o fileloop /srv/fileloop /srv/fileloop/dagster /srv/fileloop/work /srv/kept

COPY deploy/dagster.yaml /srv/fileloop/dagster/
COPY deploy/fileloop.yaml workspace.yaml /srv/fileloop/
ENV DAGSTER_HOME=/srv/fileloop/dagster \
    FILELOOP_CONFIG=/srv/fileloop/fileloop.yaml \
    FILELOOP_WORK=/srv/fileloop/work \
    FILELOOP_KEPT=/srv/kept \
    FILELOOP_INBOX=/srv/inbox

USER fileloop
WORKDIR /srv/fileloop
CMD ["dagster-daemon", "run"]
