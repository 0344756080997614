"""`fileloop init`."""

import json
from pathlib import Path

import click

from fileloop_assets.cli.output import count, say
from fileloop_assets.errors import SettingsError

_SHOWN_COLUMNS = 12


@click.command()
@click.argument("address", metavar="FOLDER|URL")
@click.option(
    "--option",
    "-o",
    "options",
    multiple=True,
    metavar="KEY=VALUE",
    help="One of source.options, such as key_file=~/.ssh/loader.",
)
def init(address: str, options: tuple[str, ...]) -> None:
    """Write ./fileloop.yaml from a look at the files.

    It reads a sample of the files as a load would. What they leave open is pointed out, and
    written as comments. It overwrites no settings, and writes no password.
    """
    from fileloop_assets.loop.propose.proposal import propose
    from fileloop_assets.loop.propose.text import SCHEMA_PATH
    from fileloop_assets.settings.load import CONFIG_NAME
    from fileloop_assets.settings.model import Settings

    config, schema = Path(CONFIG_NAME), Path(SCHEMA_PATH)
    exists = SettingsError(f"{config} already exists. Edit it, or move it away and try again.")
    if config.exists():
        raise exists
    if not all("=" in option for option in options):
        raise SettingsError("--option must look like key_file=~/.ssh/loader.")
    pairs = (option.partition("=") for option in options)
    proposal = propose(address, Path.cwd(), {key: value for key, _, value in pairs})
    try:
        schema.parent.mkdir(exist_ok=True)
        schema.write_text(json.dumps(Settings.model_json_schema(), indent=2) + "\n", "utf-8")
        try:
            with config.open("x", encoding="utf-8") as file:
                file.write(proposal.text)
        except FileExistsError:
            raise exists from None
    except OSError as error:
        raise SettingsError(
            f"{error.filename or config} cannot be written: {error.strerror}. "
            "Run `fileloop init` in a folder that you can write to."
        ) from None

    say(f"Read {proposal.sampled:,} of {count(proposal.files, 'file')} and wrote {config}:\n")
    say(proposal.text.partition("\n")[2])
    if names := proposal.columns:
        more = len(names) - _SHOWN_COLUMNS
        shown = ", ".join(names[:_SHOWN_COLUMNS]) + f" and {more:,} more" * (more > 0)
        say(f'Columns of the table "{proposal.table}": {shown}.')
    for note in proposal.notes:
        say(f"- {note}", "yellow")
    say("Next: `fileloop run` loads the files, and `fileloop show` prints the table.")
