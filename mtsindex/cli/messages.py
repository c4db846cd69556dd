"""Shows the library's messages with flags in place of Python keywords.

A message keeps the options that it names apart from its text (see `mtsindex.errors.Message`), so
no text is searched or rewritten. cli/__init__.py passes every error through `in_flags`.
"""

from typing import TYPE_CHECKING

import click

from mtsindex.cli.terminal import printable
from mtsindex.shell import quoted

if TYPE_CHECKING:
    from mtsindex.errors import Option

# For options that the running command has no flag for.
_ON_OTHER_COMMANDS = {
    "labels": "mtsindex load --label-column or --label-from",
    "salvage": "mtsindex backup --salvage",
}


def in_flags(message: str, command: click.Command, *, reading: bool = False) -> str:
    """`reading`: a file reader wrote it, whose `channels` is --columns and not --channels."""
    flags = {each.name: each for each in command.params if isinstance(each, click.Option)}
    if reading:
        flags["channels"] = flags["columns"]
    parts = getattr(message, "parts", [message])
    return "".join(p if isinstance(p, str) else _spelled(p, flags.get(p.name)) for p in parts)


def _spelled(option: "Option", flag: click.Option | None) -> str:
    name, value, python = option
    if flag is None:
        return _ON_OTHER_COMMANDS.get(name, python)
    if flag.is_flag and value is False:
        return flag.secondary_opts[0] if flag.secondary_opts else python
    if flag.is_flag or value is None:
        return flag.opts[0]
    return f"{flag.opts[0]} {shell_word(str(value).lower() if name == 'measure' else value)}"


def shell_word(value: object) -> str:
    return quoted(printable(value))
