"""Imports of the packages that only some features need."""

import shlex
import sys
from importlib import import_module
from types import ModuleType

from mtsindex.errors import Error
from mtsindex.shell import quoted


class MissingExtraError(Error, ImportError):
    """A feature needs a package that is not installed."""


def _install_line(extra: str) -> str:
    """A pip command for the extra's own packages, which works however mtsindex was installed."""
    from importlib.metadata import requires  # slow to import, and only this error needs it

    declared = (line.partition(";") for line in requires("mtsindex") or ())
    packages = [package for package, _, marker in declared if extra in shlex.split(marker)[2:]]
    return " ".join(map(quoted, [sys.executable, "-m", "pip", "install", *packages]))


def optional(module: str, extra: str) -> ModuleType:
    """Import `module`, or say how to install the extra that has it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs {error.name}, which is not installed. To add the {extra} extra, run:\n"
            f"{_install_line(extra)}"
        ) from error
