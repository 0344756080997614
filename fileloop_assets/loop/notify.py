"""Tells the webhook of each failed file, once."""

import json
from dataclasses import replace

from fileloop_assets.loop.opened import Loop
from fileloop_assets.loop.verdict import mark, verdict
from fileloop_assets.state.files import FileRecord

_TIMEOUT_SECONDS = 10
_MOST_LINES = 20


def untold(loop: Loop) -> list[FileRecord]:
    if not loop.pipeline.webhook:
        return []
    marks = ((record, mark(record)) for record in loop.book.files.values())
    return [record for record, now in marks if now.startswith("failed") and now != record.notified]


def notify(loop: Loop) -> str | None:
    """Post the new failures in one message. Returns a warning if that must be tried again."""
    if not untold(loop):
        return None
    import http.client
    import urllib.request

    with loop.locked() as book:
        if not (records := untold(loop)):
            return None
        name = loop.pipeline.name
        failed = [{"file": record.file, "reason": verdict(record).reason} for record in records]
        lines = [f"fileloop, pipeline {name}: {len(failed)} failed"]
        lines += [str(one["reason"]) for one in failed[:_MOST_LINES]]
        body = json.dumps({"text": "\n".join(lines), "pipeline": name, "failed": failed})
        try:
            request = urllib.request.Request(
                str(loop.pipeline.webhook), body.encode(), {"Content-Type": "application/json"}
            )
            urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS).close()
        except (OSError, ValueError, http.client.HTTPException) as error:
            # The error's own text may quote the URL, which is a secret.
            cause = getattr(error, "code", None) or type(error).__name__
            return f"The webhook did not take the message ({cause}). The next run tries again."
        for record in records:
            book.put(replace(record, notified=mark(record)))
    return None
