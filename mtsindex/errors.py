"""The errors of the public API. The store raises them too, so they are defined there."""

from mtsstore.errors import (
    BusyError,
    ClosedError,
    CorruptionError,
    Error,
    InputError,
    InputTypeError,
    Message,
    NotADatabaseError,
    Option,
    ReadOnlyError,
    StorageError,
    UnknownIdError,
    option,
)

__all__ = [
    "BusyError",
    "ClosedError",
    "CorruptionError",
    "Error",
    "InputError",
    "InputTypeError",
    "Message",
    "NotADatabaseError",
    "Option",
    "ReadOnlyError",
    "StorageError",
    "UnknownIdError",
    "option",
]
