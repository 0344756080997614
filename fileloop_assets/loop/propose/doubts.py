"""Turns what a load would say about the sampled files into settings for the user to decide."""

import re
from collections.abc import Iterator, Mapping, Sequence

from fileloop_assets.loop.propose.text import Setting

_SHOWN = 3


def suggested(message: str) -> Setting | None:
    """The read setting that a refusal or a note asks for. Its value may be only an example."""
    return next(_suggestions(message), None)


def _suggestions(message: str) -> Iterator[Setting]:
    def open_setting(key: str, value: object, why: str) -> Setting:
        return Setting(f"read.{key}", value, why, settled=False)

    if "set read.encoding to utf-16" in message:
        yield open_setting("encoding", "utf-16", "if that is how they were saved")
    if "Set read.encoding" in message:
        yield open_setting("encoding", "cp1252", "or gbk, utf-16, shift_jis: ask the sender")
    if "Set read.date_order" in message:
        yield open_setting("date_order", "dmy", "or mdy, if 03/04 is in March")
    if "Set read.decimal" in message:
        yield open_setting("decimal", ".", "or ',' if 1,200 is one and a fifth")
    if found := re.search(r"Set read\.footer_rows to (\d+)", message):
        yield open_setting("footer_rows", int(found[1]), "leaves the total out; 0 loads it")
    if found := re.search(r"Set read\.header_row to \[(\d+), (\d+)\]", message):
        yield open_setting("header_row", [int(found[1]), int(found[2])], "joins the two rows")
    if "Set read.sheet to choose" in message:
        yield open_setting("sheet", "*", "every visible sheet; or a name, or a list")
    if "holds #" in message and "set read.error_cells to blank" in message:
        yield open_setting("error_cells", "blank", "reads #N/A and its like as no value")


def open_settings(
    messages: Mapping[str, Sequence[str]], sampled: int
) -> tuple[list[Setting], list[str]]:
    """Settings to leave as comments, and one note for each kind of message, by file."""
    suggestions: dict[str, Setting] = {}
    kinds: dict[str, dict[str, str]] = {}
    for file, own in messages.items():
        for message in own:
            setting = suggested(message)
            kind = repr(setting) if setting else re.sub(r'"[^"]*"|\d+', "", message[len(file) :])
            kinds.setdefault(kind, {}).setdefault(file, message)
            suggestions |= {kind: setting} if setting else {}
    settings = []
    for kind, setting in suggestions.items():
        files, key = list(kinds[kind]), setting.key.removeprefix("read.")
        # Set for all, these would refuse the files that are fine without them.
        if len(files) < sampled and key in ("encoding", "footer_rows", "header_row"):
            override = {"match": files, "read": {key: setting.value}}
            setting = setting._replace(key="overrides", value=override)
        settings.append(setting)
    return settings, [_note(own) for own in kinds.values()]


def _note(messages: Mapping[str, str]) -> str:
    first, *others = messages
    if not others:
        return messages[first]
    more = f" and {len(others) - _SHOWN} more" if len(others) > _SHOWN else ""
    return f"{messages[first]} So too {', '.join(others[:_SHOWN])}{more}."
