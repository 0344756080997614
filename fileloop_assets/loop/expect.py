"""Who has not sent, and whether files have stopped coming."""

import itertools
import time

from fileloop_assets.loop.opened import Loop


def not_sent(loop: Loop) -> list[dict[str, str]]:
    """Each expected combination of values that no loaded file has, in every period seen so far."""
    expect = loop.pipeline.expect
    if not expect.values:
        return []
    names = [*expect.per, *expect.values]
    versions = [v for record in loop.book.files.values() for v in record.versions if not v.closed]
    periods = {tuple(v.labels.get(name, "") for name in expect.per) for v in versions if v.labels}
    sent = {
        tuple(v.labels.get(name, "").casefold() for name in names)
        for v in versions
        if v.state == "loaded"
    }
    return [
        dict(zip(names, (*period, *values), strict=True))
        for period in (sorted(periods) if expect.per else [()])
        for values in itertools.product(*expect.values.values())
        if tuple(value.casefold() for value in (*period, *values)) not in sent
    ]


def last_arrival(loop: Loop) -> float | None:
    versions = (v for record in loop.book.files.values() for v in record.versions)
    return max((v.seen_at for v in versions if v.restored_from is None), default=None)


def is_late(loop: Loop) -> bool:
    hours = loop.pipeline.expect.every_hours
    return hours is not None and time.time() - (last_arrival(loop) or 0) > hours * 3600
