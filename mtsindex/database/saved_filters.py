"""`where` filters as plain JSON values, for whatever saves one, and for --where.

JSON has no times and no infinity, so they become {"$datetime": "2024-05-01T12:00:00"},
{"$date": "2024-05-01"} and {"$float": "inf"}. No filter can hold those keys itself.
"""

import math
from collections.abc import Callable, Collection, Mapping
from datetime import date, datetime
from typing import Any

from mtsindex.errors import InputError
from mtsstore.fields.values import plain

_READERS: dict[str, Callable[[str], Any]] = {
    "$datetime": datetime.fromisoformat,
    "$date": date.fromisoformat,
    "$float": float,
}


def filter_to_json(where: Any) -> Any:
    """A filter that a search has accepted, ready for `json.dumps`."""
    if isinstance(where, Mapping):
        return {key: filter_to_json(value) for key, value in where.items()}
    if isinstance(where, Collection) and not isinstance(where, str):
        return [filter_to_json(value) for value in where]
    value = plain(where)
    if isinstance(value, date) or (isinstance(value, float) and math.isinf(value)):
        return {f"${type(value).__name__}": str(value)}
    return value


def filter_from_json(saved: Any) -> Any:
    """The filter that `filter_to_json` wrote. The search that uses it checks the rest."""
    if isinstance(saved, list):
        return [filter_from_json(value) for value in saved]
    if not isinstance(saved, Mapping):
        return saved
    if len(saved) == 1 and (tag := next(iter(saved))) in _READERS:
        try:
            return _READERS[tag](saved[tag])
        except (TypeError, ValueError, OverflowError):
            raise InputError(
                f"The filter's {tag} cannot be {saved[tag]!r:.60}. Write times in ISO 8601."
            ) from None
    return {key: filter_from_json(value) for key, value in saved.items()}
