"""Downloading a folder from OpenSSH on loopback, with the copies checked after each run."""

import filecmp
import json
import shutil
from pathlib import Path

from benchmarks.environment import HERE, own_python
from benchmarks.measure import Failed, Run, measure
from benchmarks.scenarios import Scenario
from benchmarks.targets import Servers


class Fetches:
    def __init__(self, scenario: Scenario, target: str, home: Path, servers: Servers) -> None:
        from fileloop_assets_tests.servers.ssh import ssh_server

        self._home = home
        self._inbox, _ = scenario.data.prepare()
        self._server = servers.enter_context(ssh_server(home / "server"))
        (self._server.root / "inbox").symlink_to(self._inbox)

    def prepare(self, tool: str) -> None:
        """Each run starts from nothing."""

    def next_round(self) -> None:
        """The files stay as they are."""

    def run(self, tool: str) -> Run:
        (folder := self._home / tool).mkdir()
        run = measure(self._command(tool, folder), folder)
        names = [path.name for path in self._inbox.iterdir()]
        same, _, _ = filecmp.cmpfiles(self._inbox, folder / "inbox", names, shallow=False)
        if len(same) < len(names):
            raise Failed(f"wrong answer: {len(same):,} of {len(names):,} files, see {folder}")
        shutil.rmtree(folder)
        return run

    def _command(self, tool: str, folder: Path) -> list[str | Path]:
        server = self._server
        if tool == "fileloop":
            source = {"url": f"{server.url}/inbox", "options": server.options}
            settings = {"pipelines": {"sales": {"source": source}}}
            (folder / "fileloop.yaml").write_text(json.dumps(settings))
            return [own_python(), HERE / "fetch_with_fileloop.py"]
        (folder / "batch").write_text(f'get -r "{server.root}/inbox/" inbox\n')
        return [
            *("sftp", "-q", "-b", "batch", "-F", "none", "-P", str(server.port)),
            *("-i", server.options["key_file"], "-o", "IdentitiesOnly=yes"),
            *("-o", f'UserKnownHostsFile="{server.options["known_hosts"]}"'),
            f"{server.user}@127.0.0.1",
        ]
