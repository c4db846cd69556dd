"""Checked access to the JSON that the page sends."""

import json
from typing import Any, TypeVar

from mtsindex.errors import InputError

Kind = TypeVar("Kind")


def parsed(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise InputError("The request is not valid JSON. Reload the page.") from None


def field(body: Any, name: str, kind: type[Kind], default: Kind | None = None) -> Kind:
    """`body[name]`, which is required unless there is a default."""
    value = body.get(name, default) if isinstance(body, dict) else None
    if type(value) is not kind:
        raise InputError(f"The request needs {name!r}, as a {kind.__name__}. Reload the page.")
    return value


def key_of(id: int | str) -> str:
    return json.dumps(id)


def id_of(key: str) -> int | str:
    id = parsed(key)
    if isinstance(id, bool) or not isinstance(id, int | str):
        raise InputError(f"{key:.60} is not the key of an item. Reload the page.")
    return id
