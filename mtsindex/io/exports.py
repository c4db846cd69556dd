"""What the three export formats share: a JSON note for each item, and staging before writing.

A note holds what a format has no exact place for: the id, the label and metadata with their types,
and the types of the values and times.
"""

import json
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from typing import IO, Any

import numpy as np

from mtsindex.errors import InputError, InputTypeError
from mtsindex.io.collection import Array
from mtsindex.io.records import Context, Record

MARK = "mtsindex"
VERSION = 1
Note = dict[str, Any]


def to_json(note: Note) -> str:
    return json.dumps(note, separators=(",", ":"))


def names_of(heading: str | bytes, context: Context) -> tuple[str, ...] | None:
    """The channel names in what `Staged.heading` wrote."""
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


def _encoded(value: Any, what: str, dates: bool = False) -> Any:
    if isinstance(value, np.datetime64) and value.dtype != "M8[D]":
        value = value.astype("M8[us]")
    if isinstance(value, np.generic):
        value = value.item()
    if dates and isinstance(value, date):
        return {"datetime" if isinstance(value, datetime) else "date": value.isoformat()}
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputTypeError(f"{what} has type {type(value).__name__}. Use a string or a number.")


class Staged:
    """Items copied to scratch files in one pass, since each format's header describes them all.

    `values` holds float64, to which float32 widens exactly. `times` has 8 bytes for every step.
    """

    def __init__(self, notes: IO[bytes], values: IO[bytes], times: IO[bytes]) -> None:
        self.notes, self.values, self.times = notes, values, times
        self.names: tuple[str, ...] | None = None
        self.channels = 0
        self.ids: list[Any] = []
        self.labels: list[Any] = []
        self.lengths: list[int] = []
        self.time_types: set[str] = set()
        self.all_float32, self.has_gaps = True, False

    def add(self, items: Iterable[tuple[Any, Any, Any, Any, Any]]) -> None:
        for id, series, label, metadata, given_times in items:
            what = f"item {id!r}"
            values = self._checked(series, what)
            times = _checked_times(given_times, len(values), what)
            if not all(isinstance(name, str) for name in metadata or {}):
                raise InputTypeError(f"The metadata of {what} needs strings as keys.")
            note = {
                "id": _encoded(id, f"The id of {what}"),
                "label": _encoded(label, f"The label of {what}"),
                "metadata": {
                    name: _encoded(value, f"Metadata {name!r} of {what}", dates=True)
                    for name, value in (metadata or {}).items()
                },
                "steps": len(values),
                "float32": values.dtype == np.float32,
                "times": None if times is None else times.dtype.str,
            }
            self.notes.write(to_json(note).encode() + b"\n")
            self.values.write(values.astype(np.float64).tobytes())
            self.times.write(bytes(8 * len(values)) if times is None else times.tobytes())
            self.ids.append(note["id"])
            self.labels.append(note["label"])
            self.lengths.append(len(values))
            self.time_types |= set() if times is None else {times.dtype.str}
            self.all_float32 &= values.dtype == np.float32
            self.has_gaps = self.has_gaps or bool(np.isnan(values).any())
        if {type(id) for id in self.ids} not in (set(), {int}, {str}):
            raise InputTypeError("The ids must be all integers or all strings.")
        if len(set(self.ids)) < len(self.ids):
            raise InputError("Two items have the same id. Give each its own.")

    def heading(self) -> str:
        return to_json({"version": VERSION, "channels": self.names})

    def __iter__(self) -> Iterator[tuple[Note, Array, Array]]:
        """Each item's note, its values as float64, and the bits of its times."""
        for file in (self.notes, self.values, self.times):
            file.seek(0)
        for line, steps in zip(self.notes, self.lengths, strict=True):
            values = np.frombuffer(self.values.read(8 * steps * self.channels), np.float64)
            times = np.frombuffer(self.times.read(8 * steps), np.int64)
            yield json.loads(line), values.reshape(steps, -1), times

    def _checked(self, series: Any, what: str) -> Array:
        try:
            values = np.asarray(series)
        except ValueError as error:
            raise InputError(f"{what} is not rectangular. Give every step each channel.") from error
        if values.dtype.kind not in "biuf" or values.ndim not in (1, 2) or not values.size:
            raise InputError(
                f"{what} has shape {values.shape} and type {values.dtype}. "
                "A series is a (time, channel) array of real numbers, with at least one step."
            )
        values = values.reshape(len(values), -1)
        self.channels = self.channels or len(self.names or ()) or values.shape[1]
        if values.shape[1] != self.channels:
            raise InputError(
                f"{what} has {values.shape[1]} channels, but {self.channels} are expected. "
                "Give every series the same channels, and each channel one name."
            )
        return values


def _checked_times(given: Any, steps: int, what: str) -> Array | None:
    if given is None:
        return None
    times = np.asarray(given)
    if times.shape != (steps,) or times.dtype.kind not in "Mmiuf":
        raise InputError(
            f"The times of {what} have shape {times.shape} and type {times.dtype}. "
            f"Give a NumPy array of {steps} datetimes, durations or numbers."
        )
    if times.dtype.kind in "Mm":
        return times.astype(times.dtype.newbyteorder("="))
    return times.astype(np.float64 if times.dtype.kind == "f" else np.int64)
