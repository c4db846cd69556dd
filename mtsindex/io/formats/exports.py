"""What the three export formats share: a JSON note for each item.

A note holds what a format has no exact place for: the id, the label and metadata with their types,
and the types of the values and times.
"""

import json
from datetime import date, datetime
from typing import Any

import numpy as np

from mtsindex.errors import InputError, InputTypeError
from mtsindex.io.collection import Array
from mtsindex.io.records import Context, Record

MARK = "mtsindex"
VERSION = 1
Note = dict[str, Any]
_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)


def to_json(note: object) -> str:
    return _ENCODER.encode(note)


def names_of(heading: str | bytes, context: Context) -> tuple[str, ...] | None:
    """The channel names in an export's heading."""
    try:
        fields = json.loads(heading)
        if fields["version"] != VERSION:
            raise context.error("a newer mtsindex wrote it. Upgrade to read it.")
        return tuple(fields["channels"] or ()) or None
    except (json.JSONDecodeError, KeyError, TypeError) as error:
        raise damaged(context) from error


def damaged(context: Context) -> InputError:
    return context.error("it was changed or damaged after mtsindex wrote it. Export it again.")


def restored(note: Note, values: Array, times: Array | None, names: Any) -> Record:
    """`times` are of their own type in any unit, or else their bits as int64."""
    if len(values) != note["steps"]:
        raise ValueError("the steps do not match the note")
    if times is not None and note["times"]:
        kind = np.dtype(note["times"])
        if kind.kind not in "Mmif":
            raise ValueError("not a type of time")
        times = (times.view(kind) if times.dtype == np.int64 else times).astype(kind)
    return Record(
        np.array(values, np.float32 if note["float32"] else np.float64, order="C"),
        note["id"],
        key_is_id=True,
        label=note["label"],
        metadata={name: _decoded(value) for name, value in note["metadata"].items()},
        times=times if note["times"] else None,
        names=names,
        exported=True,
    )


def _decoded(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    ((kind, text),) = value.items()
    return (date if kind == "date" else datetime).fromisoformat(text)


def encoded(value: Any, what: str, dates: bool = False) -> Any:
    """A scalar as a note holds it."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, np.datetime64 | datetime) and value != value:
        return None
    if isinstance(value, np.datetime64) and value.dtype != "M8[D]":
        too_fine, value = value.astype("M8[us]") != value, value.astype("M8[us]")
    else:
        too_fine = getattr(value, "nanosecond", 0)  # pandas
    if too_fine and dates:
        raise InputError(f"{what} is finer than a microsecond. Round it, or give an integer.")
    if isinstance(value, np.generic):
        value = value.item()
    if dates and isinstance(value, date):
        return {"datetime" if isinstance(value, datetime) else "date": value.isoformat()}
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputTypeError(f"{what} has type {type(value).__name__}. Use a string or a number.")
