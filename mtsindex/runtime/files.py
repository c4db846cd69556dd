"""The small JSON files in which bands are kept."""

import json
import uuid
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from mtsindex.errors import InputError, InputTypeError, StorageError

FilePath: TypeAlias = str | PathLike[str]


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


def write_text(path: FilePath, text: str) -> None:
    """A write that fails leaves an earlier file as it was."""
    draft = _checked_path(path).parent / f".{uuid.uuid4().hex}"
    try:
        draft.write_text(text + "\n", encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror}. Check the path.") from error
    finally:
        if draft.exists():
            draft.unlink()
