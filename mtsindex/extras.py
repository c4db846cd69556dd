"""Imports of the packages that only some features need."""

from importlib import import_module
from types import ModuleType

from mtsindex.errors import Error


class MissingExtraError(Error, ImportError):
    """A feature needs a package that is not installed."""


def optional(module: str, extra: str) -> ModuleType:
    """Import `module`, or say which extra installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs {error.name}, which is not installed. "
            f'In the mtsindex folder, run: pip install ".[{extra}]"'
        ) from error
