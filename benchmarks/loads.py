"""Loading a folder into a target, with the contender's table checked after each run."""

import json
import shutil
import time
from pathlib import Path

from benchmarks.answers import total
from benchmarks.environment import HERE, own_python, peers_python
from benchmarks.measure import Failed, Run, measure
from benchmarks.scenarios import Scenario
from benchmarks.shapes import INDEX
from benchmarks.targets import Servers, answer_in, discard
from fileloop_assets.settings.places import Source

SAMPLED, _SAMPLE = "dagster-per-file", 20
_PEERS = {
    "dlt-polars": ("with_dlt.py", "polars"),
    "dlt-polars-plain": ("with_dlt.py", "polars", "plain"),
    "dlt-pandas": ("with_dlt.py", "pandas"),
    "polars-script": ("with_polars.py",),
    SAMPLED: ("with_dagster.py", str(_SAMPLE)),
}


class Loads:
    def __init__(self, scenario: Scenario, target: str, home: Path, servers: Servers) -> None:
        self._scenario, self._target, self._home, self._servers = scenario, target, home, servers
        self._inbox, self._answers = scenario.data.prepare()
        self._loaded: dict[str, str] = {}
        if scenario.kind == "one new file":
            self._inbox = shutil.copytree(self._inbox, home / "inbox")

    def prepare(self, tool: str) -> None:
        """The untimed load that later runs build on."""
        if self._scenario.kind in ("nothing changed", "one new file"):
            self._loaded[tool] = self._empty_target(tool)
            self._load(tool, self._loaded[tool])

    def next_round(self) -> None:
        if self._scenario.kind == "one new file":
            self._answers.append(self._scenario.data.write(len(self._answers), self._inbox))

    def run(self, tool: str) -> Run:
        if tool in self._loaded:
            return self._load(tool, self._loaded[tool])
        url = self._empty_target(tool)
        run = self._load(tool, url)
        discard(url)
        shutil.rmtree(self._home / tool)
        return run

    def _empty_target(self, tool: str) -> str:
        (self._home / tool).mkdir()
        return self._servers.new_target(self._target, self._home / tool)

    def _load(self, tool: str, url: str, folder: Path | None = None) -> Run:
        folder = folder or self._home / tool
        command = self._command(tool, url, folder, self._inbox)
        self._let_settle()
        run = measure(command, folder)
        answers = self._answers[-1:] if self._scenario.key else self._answers
        if tool == SAMPLED:
            answers = answers[:_SAMPLE]
            in_runs = float((folder / "seconds.txt").read_text())
            rest = in_runs * (len(self._answers) / len(answers) - 1)
            run = run._replace(seconds=run.seconds + rest)
        found = answer_in(url, "loaded.sales" if tool.startswith("dlt") else "sales")
        if found != (expected := total(answers)):
            raise Failed(f"wrong answer: {found.rows:,} rows for {expected.rows:,}, see {folder}")
        return run

    def _command(self, tool: str, url: str, folder: Path, inbox: Path) -> list[str | Path]:
        if tool in _PEERS:
            script, *words = _PEERS[tool]
            return [peers_python(), HERE / "peers" / script, inbox, url, *words]
        scenario = self._scenario
        pipeline: dict[str, object] = {
            "source": {"url": str(inbox)},
            "read": dict(scenario.read),
            "target": {"url": url, **({"key": scenario.key} if scenario.key else {})},
        }
        if aggregate := scenario.data.aggregate:
            roles = {"index": INDEX, "names_from": "metric", "values_from": "value"}
            pipeline["pivot"] = roles | {"aggregate": aggregate}
        settings = json.dumps({"pipelines": {"sales": pipeline}}, indent=2)
        (folder / "fileloop.yaml").write_text(settings)
        return [own_python().with_name("fileloop"), "run"]

    def _let_settle(self) -> None:
        """fileloop waits for a fresh file to stand still, which is not work to be timed."""
        newest = max(path.stat().st_ctime for path in self._inbox.iterdir())
        time.sleep(max(newest + Source(url=".").settle_seconds + 0.5 - time.time(), 0))
