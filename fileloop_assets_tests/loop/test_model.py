"""After any sequence of events in the folder, the table equals a plain model's."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

from fileloop_assets_tests.site import Site, stock

NAMES = st.sampled_from(["a.csv", "b.csv", "c d.csv"])


class Folder(RuleBasedStateMachine):
    def __init__(self, workers, mirror):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory()
        self.site = Site(Path(self.scratch.name), workers)
        self.site.configure({"on_missing": "retract" if mirror else "keep"})
        self.mirror = mirror
        self.serial = 0
        self.inbox = {}
        """Each file's quantity, or None if it is bad. No two good files have the same."""
        self.seen = {}
        self.table = {}
        self.state_lost = False
        self.write("anchor.csv", good=True)
        self.run(rebuild=False)

    @rule(name=NAMES, good=st.booleans())
    def write(self, name, good):
        self.serial += 1
        self.site.put(name, stock(nut=self.serial if good else f"{self.serial},surplus"))
        self.inbox[name] = self.serial if good else None

    @rule(name=NAMES)
    def remove(self, name):
        (self.site.inbox / name).unlink(missing_ok=True)
        self.inbox.pop(name, None)

    @rule(old=NAMES)
    def rename(self, old):
        if self.inbox.get(old):
            self.serial += 1
            (self.site.inbox / old).rename(self.site.inbox / f"{self.serial}.csv")
            self.inbox[f"{self.serial}.csv"] = self.inbox.pop(old)

    @precondition(lambda self: not self.state_lost)
    @rule()
    def lose_the_database(self):
        self.site.database.unlink(missing_ok=True)

    @precondition(lambda self: self.site.database.exists())
    @rule()
    def lose_the_state_folder(self):
        shutil.rmtree(self.site.state, ignore_errors=True)
        self.state_lost = True

    @rule(rebuild=st.booleans())
    def run(self, rebuild):
        self.site.run(rebuild=rebuild)
        for name, qty in self.seen.items():
            if name not in self.inbox and (self.mirror or (qty and qty in self.inbox.values())):
                self.table.pop(name, None)
        self.table |= {name: qty for name, qty in self.inbox.items() if qty}
        self.seen = dict(self.inbox)
        assert self.site.rows("_file, qty") == sorted(self.table.items())
        loaded = self.site.sql("SELECT file FROM sales_files WHERE state = 'loaded' ORDER BY 1")
        assert [file for (file,) in loaded] == sorted(self.table)
        failed = {file for file, state in self.site.states().items() if state == "failed"}
        assert failed == {name for name, qty in self.inbox.items() if qty is None}
        assert self.site.due().files == {}

    def teardown(self):
        try:
            self.run(rebuild=False)
        finally:
            self.scratch.cleanup()


@pytest.mark.parametrize("mirror", [False, True])
def test_the_table_equals_the_model(workers, mirror):
    quick = settings(max_examples=10, stateful_step_count=20)
    run_state_machine_as_test(lambda: Folder(workers, mirror), settings=quick)
