"""Replacing a file atomically, and the small JSON files in which bands are saved."""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import IO, Any, TypeAlias

from mtsindex.errors import InputError, InputTypeError, StorageError
from mtsstore import Files

FilePath: TypeAlias = str | PathLike[str]

sync_folder = Files().sync_folder


def saved_fields(text: str | bytes, what: str, *names: str) -> list[Any]:
    try:
        saved = json.loads(text)
        return [saved[name] for name in names]
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise InputError(
            f"This is not a saved {what}: that is a JSON object with {', '.join(names)} "
            f"({type(error).__name__}: {error}). Pass what save() or to_json() gave."
        ) from error


def _checked_path(path: Any) -> Path:
    if not isinstance(path, str | PathLike) or "\0" in str(path):
        raise InputTypeError(f"The path must be the name of a file, not {path!r}.")
    return Path(path)


def read_bytes(path: FilePath) -> bytes:
    try:
        return _checked_path(path).read_bytes()
    except OSError as error:
        raise StorageError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file to write, which then takes the place of `path`. A failure leaves `path` as it was."""
    draft = path.parent / f".{uuid.uuid4().hex}.partial"
    file = draft.open("xb")
    try:
        with file:
            yield file
            file.flush()
            Files().sync(file)
        draft.replace(path)
        sync_folder(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: FilePath, text: str) -> None:
    write_bytes(path, f"{text}\n".encode())


def write_bytes(path: FilePath, content: bytes) -> None:
    target = _checked_path(path)
    try:
        with replacing(target) as file:
            file.write(content)
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror}. Check the path.") from error
