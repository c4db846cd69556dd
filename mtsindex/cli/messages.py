"""The library's messages name Python keywords. On the command line they must name flags."""

import re
import shlex
from collections.abc import Mapping

import click

from mtsindex.cli.terminal import printable

_PHRASES = {
    "; opening for writing would create one": ", or create one with mtsindex load",
    "Store them with db.add(series, labels=...)": "Load them with --label-column or --label-from",
    "Add items with labels= first": "Load labelled items first",
    "backup(path, salvage=True)": "mtsindex backup --salvage",
    ", or give frames or channel_names= when adding": ", which mtsindex info lists",
    'when adding, missing="interpolate"': "--missing interpolate",
    " Give it another id, or use `upsert` to replace the old item. When loading,": "",
    "with mts.segment": "with load --window",
    "a Band or None": "a saved band's file or none",
}
_QUOTES = "\"'"
_WORD = re.compile(
    r"""
      (?<!\w)'[^'\n]*'                                        # quoted text is the user's own
    | (?<![^\s(])(?P<name>[a-z_]+)
      (?: =(?P<value>"[^"]*"|'[^']*'|[\w%]+(?:\.\d+)?)?(?=[,.;:)]?(?:\s|$))
        | (?=\ must\ be\ |\ asks\ for\ |\ is\ the\ distance|\ needs\ ids) )
    | (?<=\ )(?P<bare>false_accept|false_reject|max_seconds)(?=[ ,])
    | (?<=\ )mts\.(?P<measure>[A-Z]\w+)\(\)
    """,
    re.VERBOSE,
)


def in_flags(message: str, command: click.Command, renamed: Mapping[str, str] | None = None) -> str:
    """Rewrite the keywords for which `command` has an option, or `renamed` names another."""
    options = {each.name: each for each in command.params if isinstance(each, click.Option)}

    def rewritten(found: re.Match[str]) -> str:
        if found["measure"]:
            return f"--measure {found['measure'].lower()}"
        name, value = found["name"] or found["bare"], found["value"]
        option = options.get((renamed or {}).get(name, name))
        if option is None:
            return found[0]
        if value == "False" and option.secondary_opts:
            return option.secondary_opts[0]
        if value is None or option.is_flag:
            return option.opts[0]
        return f"{option.opts[0]} {shell_word(value[1:-1] if value[0] in _QUOTES else value)}"

    for python, shell in _PHRASES.items():
        message = message.replace(python, shell)
    return _WORD.sub(rewritten, message)


def shell_word(value: object) -> str:
    return shlex.quote(printable(value))
