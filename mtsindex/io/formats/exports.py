"""What parquet.py, ts.py and npz.py share to write exports and to read them back.

Each item has a JSON note with what the format has no exact place for: the id, the label and
metadata with their types, and the types of the values and times, their zone and what was filled
in. Each format's header depends on all the items, so io/writing.py first checks them and copies
them to scratch files (`Staged`).
"""

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date, datetime
from itertools import islice, pairwise
from typing import IO, Any, NamedTuple

import numpy as np

from mtsindex.errors import Error, InputError, InputTypeError
from mtsindex.io.records import CHUNK_BYTES, Context, Record, edges_by_size
from mtsindex.runtime.arrays import Array
from mtsindex.series.inputs.times import Timeline, timeline_of

EXPORT_KEY = "mtsindex"
VERSION = 1
Note = dict[str, Any]
to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_NOTE_BYTES = 200  # the size assumed for a note when items are cut into groups


def names_of(heading: str | bytes, context: Context) -> tuple[str, ...] | None:
    """The channel names in an export's heading."""
    with refusing_damage(context):
        fields = json.loads(heading)
        if fields["version"] != VERSION:
            raise context.error("a newer mtsindex wrote it. Upgrade to read it.")
        return tuple(fields["channels"] or ()) or None


@contextmanager
def refusing_damage(context: Context) -> Iterator[None]:
    """Report the errors that an edited or damaged export causes as one InputError."""
    try:
        yield
    except Error:
        raise
    except (ValueError, LookupError, TypeError, zlib.error) as error:
        problem = "it was changed or damaged after mtsindex wrote it. Export it again."
        raise context.error(problem) from error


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
        zoned=note.get("zoned"),
        filled=_unpacked(note["filled"], values.shape) if "filled" in note else None,
    )


def _unpacked(text: str, shape: tuple[int, ...]) -> Array:
    bits = zlib.decompressobj().decompress(b64decode(text), shape[0] * shape[1] // 8 + 1)
    return (
        np.unpackbits(np.frombuffer(bits, np.uint8), count=shape[0] * shape[1]).reshape(shape) > 0
    )


def _decoded(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    ((kind, text),) = value.items()
    return (date if kind == "date" else datetime).fromisoformat(text)


def _encoded(value: Any, what: str, dates: bool = False) -> Any:
    """A scalar in the JSON form that a note uses."""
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


class Group(NamedTuple):
    """Consecutive items. The rows of item i are `edges[i]:edges[i + 1]` of `values` and `times`."""

    items: slice  # among all that are staged
    notes: list[bytes]
    edges: Array
    values: Array
    times: Array  # their bits, and zeros for an item without times


class Staged:
    """Checked items in scratch files, for a format's writer. Values are widened to float64."""

    def __init__(self, notes: IO[bytes], values: IO[bytes], times: IO[bytes]) -> None:
        self.notes, self.values, self.times = notes, values, times
        self.names: tuple[str, ...] | None = None
        self.channels = 0
        self.ids: list[Any] = []
        self.labels: list[Any] = []
        self.lengths: list[int] = []
        self.timed: list[bool] = []
        self.time_types: set[str] = set()
        self.all_float32 = self.all_zoned = True

    def add(self, items: Iterable[tuple[Any, Any, Any, Any, Timeline]]) -> None:
        for id, series, label, metadata, timeline in items:
            what = f"item {id!r}"
            values = self._checked(series, what)
            times, zoned, filled = timeline_of(timeline, len(values), len(values), what)
            is_float32 = values.dtype.type is np.float32
            note = {
                "id": _encoded(id, f"The id of {what}"),
                "label": _encoded(label, f"The label of {what}"),
                "metadata": {} if metadata is None else _checked_metadata(metadata, what),
                "steps": len(values),
                "float32": is_float32,
                "times": None if times is None else times.dtype.str,
            }
            if zoned is not None:
                note["zoned"] = zoned
            if filled is not None:
                note["filled"] = b64encode(zlib.compress(np.packbits(filled).data)).decode()
            self.notes.write(to_json(note).encode() + b"\n")
            self.values.write(values.astype(np.float64, copy=False).tobytes())
            self.times.write(bytes(8 * len(values)) if times is None else times.tobytes())
            self.ids.append(note["id"])
            self.labels.append(note["label"])
            self.lengths.append(len(values))
            self.timed.append(times is not None)
            if times is not None:
                self.time_types.add(times.dtype.str)
                self.all_zoned &= bool(zoned)
            self.all_float32 &= is_float32
        if {type(id) for id in self.ids} not in (set(), {int}, {str}):
            raise InputTypeError("The ids must be all integers or all strings.")
        if len(set(self.ids)) < len(self.ids):
            raise InputError("Two items have the same id. Give each its own.")

    def heading(self) -> str:
        return to_json({"version": VERSION, "channels": self.names})

    def groups(self, nbytes: int = CHUNK_BYTES) -> Iterator[Group]:
        """All the items in order, about `nbytes` at a time."""
        for file in (self.notes, self.values, self.times):
            file.seek(0)
        lengths = np.array(self.lengths, np.int64)
        sizes = 8 * self.channels * lengths + _NOTE_BYTES
        for first, stop in pairwise(edges_by_size(sizes, nbytes).tolist()):
            edges = np.append(0, lengths[first:stop].cumsum())
            notes = [line[:-1] for line in islice(self.notes, stop - first)]
            values = np.frombuffer(self.values.read(8 * edges[-1] * self.channels), np.float64)
            times = np.frombuffer(self.times.read(8 * edges[-1]), np.int64)
            yield Group(slice(first, stop), notes, edges, values.reshape(len(times), -1), times)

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
        if isinstance(series, np.ma.MaskedArray):
            values = np.where(series.mask, np.nan, values)
        values = values.reshape(len(values), -1)
        self.channels = self.channels or len(self.names or ()) or values.shape[1]
        if values.shape[1] != self.channels:
            raise InputError(
                f"{what} has {values.shape[1]} channels, but {self.channels} are expected. "
                "Give every series the same channels, and each channel one name."
            )
        return values


def _checked_metadata(metadata: Any, what: str) -> dict[str, Any]:
    is_mapping = isinstance(metadata, dict | Mapping)
    if not is_mapping or not all(isinstance(key, str) for key in metadata):
        raise InputTypeError(f"The metadata of {what} must be a dict with strings as keys.")
    return {
        name: _encoded(value, f"Metadata {name!r} of {what}", dates=True)
        for name, value in metadata.items()
    }
