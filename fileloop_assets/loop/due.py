"""Whether a pipeline has anything to do, found without fetching a file or importing Dagster."""

import hashlib
import time
from collections.abc import Mapping
from dataclasses import dataclass

from fileloop_assets.loop import tidy
from fileloop_assets.loop.choose import choose, outcome, to_shape
from fileloop_assets.loop.expect import is_late
from fileloop_assets.loop.history import is_behind, reconcile
from fileloop_assets.loop.look import Look, look
from fileloop_assets.loop.notify import untold
from fileloop_assets.loop.opened import Loop
from fileloop_assets.loop.verdict import mark


@dataclass(frozen=True)
class Due:
    look: Look
    files: Mapping[str, int]
    """The files to fetch or shape, with their sizes."""
    chores: bool
    """Whether there is other work: a commit, a move to the archive, news for Dagster."""
    signature: str
    """It stays the same for as long as runs fail to get the work done."""


def find_due(
    loop: Loop, *, rehash: bool = False, take_over: bool = False, ask_target: bool = True
) -> Due:
    rules = loop.pipeline.source
    with loop.locked() as book:
        behind = ask_target and is_behind(loop, reconcile(loop, take_over=take_over))
        seen = look(loop, rehash=rehash)
        tidy.prune(loop)
    files = {key.file: v.size for key, v in to_shape(book.files, rules, loop.recipes).items()}
    files |= {file: listed.entry.size for file, listed in seen.ready.items()}
    choice = choose(book.files, rules)
    chores = {
        *(key.file for key, version in choice.wanted.items() if version.part),
        *(record.file for record in outcome(book.files, rules, choice, time.time())),
        *(
            file
            for file, r in book.files.items()
            if not r.published or mark(r) not in ("", r.reported)
        ),
        *tidy.leaving(loop, seen.listing),
        *(record.file for record in untold(loop)),
    } - set(seen.settling)
    whole = behind or is_late(loop) != book.pipeline.late
    facts = [
        (file, book.files[file].seen, loop.recipes.of(file), len(book.files[file].versions))
        for file in sorted({*files, *chores})
    ]
    return Due(
        look=seen,
        files=dict(sorted(files.items())),
        chores=bool(chores) or whole,
        signature=hashlib.sha256(repr((facts, whole)).encode()).hexdigest()[:16],
    )
