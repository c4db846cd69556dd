"""Every error shares one base, and derives from the built-in that a caller would catch."""


class Error(Exception):
    """The base of every error that mtsindex raises."""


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
    """A file of the database is missing or damaged."""


class ReadOnlyError(StorageError, PermissionError):
    """A write was asked of a read-only database."""


class BusyError(StorageError, TimeoutError):
    """Another writer held the database for longer than the timeout."""


class ClosedError(Error, ValueError):
    """The database has been closed."""
