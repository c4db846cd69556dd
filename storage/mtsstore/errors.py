"""Every error shares one base, and derives from the built-in that a caller would catch."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self


class Option(NamedTuple):
    """An option that a message names. `value` is None if the message suggests no value."""

    name: str
    value: Any
    text: str  # as it is written in Python


class Message(str):
    """Text that keeps the options it names, so that the command line can show flags instead.

    Build one by adding text to an `option`. An f-string would drop the options.
    """

    parts: tuple[str | Option, ...]

    def __new__(cls, *parts: str | Option) -> Self:
        text = "".join(each.text if isinstance(each, Option) else each for each in parts)
        message = super().__new__(cls, text)
        message.parts = tuple(leaf for each in parts for leaf in getattr(each, "parts", [each]))
        return message

    def __add__(self, other: str) -> "Message":
        return Message(self, other)

    def __radd__(self, other: str) -> "Message":
        return Message(other, self)


def option(name: str, value: Any = None, *, text: str = "") -> Message:
    """An option within a message: `option("k")`, `option("window=")` or `option("header", True)`.

    `text` replaces the Python spelling, as in `option("measure", "DTW", text="mts.DTW()")`.
    """
    written = f'"{value}"' if isinstance(value, str) else value
    usual = name if value is None else f"{name}={written}"
    return Message(Option(name.removesuffix("="), value, text or usual))


class Error(Exception):
    """The base of every error that mtsindex raises."""

    @property
    def message(self) -> Message:
        """The text of the error, with the options that it names."""
        return Message(self.args[0] if len(self.args) == 1 else str(self))


class InputError(Error, ValueError):
    """A value is wrong, ambiguous or past a stated limit. Nothing was stored."""


class InputTypeError(InputError, TypeError):
    """A value has a type that cannot be used. Nothing was stored."""


class UnknownIdError(Error, KeyError):
    """No item has this id."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would put the message in quotes


class StorageError(Error, OSError):
    """The database's folder cannot be read or written."""


class NotADatabaseError(StorageError):
    """The path holds no database that this version can open."""


class CorruptionError(StorageError):
    """A file of the database is missing or damaged. `ids` lists the damaged items, if known."""

    ids: Sequence[int | str] = ()


class ReadOnlyError(StorageError, PermissionError):
    """A write was asked of a read-only database."""


class BusyError(StorageError, TimeoutError):
    """Another writer held the database for longer than the timeout."""


class ClosedError(Error, ValueError):
    """The database has been closed."""


class FilterWarning(UserWarning):
    """A filter compares a field only with kinds of value that it does not hold."""


class UnknownFieldWarning(FilterWarning):
    """A filter names a field in which no item has a value."""
