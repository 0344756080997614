"""The command: picks scenarios, alternates the contenders, prints the table."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import click

from benchmarks.environment import WORK, peers_python, say
from benchmarks.fetches import Fetches
from benchmarks.loads import Loads
from benchmarks.measure import Failed
from benchmarks.report import Result, markdown
from benchmarks.scenarios import EVERY_TOOL, GROUPS, SCENARIOS, SFTP, WAYS, Scenario
from benchmarks.targets import Servers
from benchmarks.ways import Ways

_TOOLS = dict.fromkeys([*EVERY_TOOL, *SFTP, *WAYS])
_TARGETS = dict.fromkeys(target for one in SCENARIOS.values() for target in one.targets)
_LISTING = "\b\n" + "\n".join(f"{name}: {', '.join(group)}" for name, group in GROUPS.items())


@click.command(epilog=_LISTING)
@click.argument(
    "names", nargs=-1, metavar="[SCENARIO]...", type=click.Choice([*GROUPS, *SCENARIOS])
)
@click.option("--scale", default=1.0, type=click.FloatRange(0, min_open=True), help="Data size.")
@click.option("--rounds", default=3, type=click.IntRange(1), help="Runs of each tool.")
@click.option("--target", "targets", multiple=True, type=click.Choice(_TARGETS), help="Only these.")
@click.option("--tools", default=",".join(_TOOLS), help=f"Some of {', '.join(_TOOLS)}.")
@click.option("--prepare", is_flag=True, help="Only write the data and install the peers.")
def main(
    names: tuple[str, ...],
    scale: float,
    rounds: int,
    targets: tuple[str, ...],
    tools: str,
    prepare: bool,
) -> None:
    """Time fileloop and its peers on scenarios or groups of them, by default all.

    Exits 1 if a tool fails or gives a wrong answer.
    """
    if unknown := set(tools.split(",")) - set(_TOOLS):
        raise click.BadParameter(f"{unknown.pop()} is none of {', '.join(_TOOLS)}")
    results = []
    for name in dict.fromkeys(n for word in names or GROUPS for n in GROUPS.get(word, [word])):
        scenario = SCENARIOS[name]
        chosen = tuple(tool for tool in scenario.tools if tool in tools.split(","))
        scenario = replace(scenario, data=scenario.data.scaled(scale), tools=chosen)
        if prepare:
            scenario.data.prepare()
            continue
        for target in scenario.targets if chosen else ():
            if not targets or target in targets:
                results += _race(name, scenario, target, rounds)
    if prepare:
        peers_python()
        return
    if not results:
        raise click.UsageError("No scenario that you chose has those tools and targets.")
    click.echo(markdown(results, rounds))
    raise SystemExit(any(result.failure for result in results))


def _race(name: str, scenario: Scenario, target: str, rounds: int) -> list[Result]:
    """The tools take turns, and another goes first in each round, so that drift hits all alike."""
    results = [Result(name, str(scenario.data), target, tool) for tool in scenario.tools]
    (WORK / "runs").mkdir(parents=True, exist_ok=True)
    home = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=WORK / "runs"))
    with Servers() as servers:
        trial = {"fetch": Fetches, "ways": Ways}.get(scenario.kind, Loads)(
            scenario, target, home, servers
        )
        for result in results:
            with _noting_failure(result):
                trial.prepare(result.tool)
        for number in range(rounds):
            trial.next_round()
            first = number % len(results)
            for result in results[first:] + results[:first]:
                if not result.failure:
                    with _noting_failure(result):
                        result.runs.append(run := trial.run(result.tool))
                        say(f"{name}, {target}, {result.tool}: {run.seconds:.2f} s")
    if not any(result.failure for result in results):
        shutil.rmtree(home)
    return results


@contextmanager
def _noting_failure(result: Result) -> Iterator[None]:
    try:
        yield
    except Failed as failure:
        result.failure = str(failure)
        say(f"{result.scenario}, {result.target}, {result.tool}: {failure}")


if __name__ == "__main__":
    main()
