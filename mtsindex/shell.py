"""Quoting for the commands that messages suggest, in extras.py and cli/."""

import re
import shlex
import sys


def quoted(word: str) -> str:
    """One argument, as this system's shell needs it. Windows' cmd knows only double quotes."""
    if sys.platform != "win32":
        return shlex.quote(word)
    if re.fullmatch(r"[\w%+=:./\\-]+", word):
        return word
    escaped = re.sub(r'\\+(?="|\Z)', r"\g<0>\g<0>", word)  # or they would escape the quote
    return '"' + escaped.replace('"', '""') + '"'
