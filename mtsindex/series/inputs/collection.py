"""Checks and packs a collection of any size, a few megabytes at a time, for `add` and queries."""

import reprlib
from collections.abc import Iterable, Iterator, Mapping
from numbers import Number
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from mtsindex.errors import InputError, InputTypeError
from mtsindex.runtime.arrays import Array, frozen, offsets_of
from mtsindex.series.inputs.durations import Duration
from mtsindex.series.inputs.frames import is_frame, is_item, read_frame
from mtsindex.series.inputs.gaps import check_missing_option, is_clean, unpadded_rows
from mtsindex.series.inputs.item_fields import PerItem, per_item
from mtsindex.series.inputs.layout import Layout, fit_shape
from mtsindex.series.inputs.reals import REAL_KINDS, as_floats
from mtsindex.series.inputs.series import STORED_TYPES, as_timed_series
from mtsindex.series.inputs.times import NO_TIMELINE, Timeline, timeline_of
from mtsindex.series.packed import Packed, pack

CHUNK_BYTES = 8 << 20
CHUNK_ITEMS = 4096


class Chunk(NamedTuple):
    """Consecutive series. `layout` is as known so far: a later frame may still add names."""

    series: Packed
    layout: Layout
    timelines: list[Timeline] | None


class _Reading(NamedTuple):
    """What stays the same throughout one collection."""

    what: str
    missing: str
    times: PerItem
    every: Duration | None


def iter_chunks(
    collection: Any,
    layout: Layout | None = None,
    *,
    what: str = "item",
    missing: str = "error",
    times: Any = None,
    every: Duration | None = None,
) -> Iterator[Chunk]:
    """Chunks of at most `CHUNK_ITEMS` series and `CHUNK_BYTES`; a larger series comes alone.

    The chunks of a 3-D array may share its memory. `times` has an array or None for each series.
    """
    check_missing_option(missing)
    collection = _unambiguous(collection, layout)
    reading = _Reading(what, missing, per_item(times, "times"), every)
    resamples = every or (times is not None and layout and layout.every)
    if getattr(collection, "ndim", None) == 3 and not resamples:
        yield from _array_chunks(collection, layout, reading)
    else:
        yield from _item_chunks(collection, 0, layout, reading)
    reading.times.finish()


def as_collection(
    collection: Any, layout: Layout | None = None, *, what: str = "item", missing: str = "error"
) -> tuple[Packed, Layout]:
    """The whole collection at once. It may be empty only if a layout is given."""
    chunks = list(iter_chunks(collection, layout, what=what, missing=missing))
    if not chunks:
        if layout is None:
            raise InputError("The collection is empty. Pass at least one series.")
        return pack([], layout.channels), layout
    return _joined([chunk.series for chunk in chunks]), chunks[-1].layout


def _item_chunks(
    items: Iterable[Any], first: int, layout: Layout | None, reading: _Reading
) -> Iterator[Chunk]:
    may_reuse_buffer = not isinstance(items, list | tuple | np.ndarray)
    series: list[Array] = []
    timelines: list[Timeline] = []
    size = 0
    for number, item in enumerate(items, first):
        (given,) = reading.times.take(1) or [None]
        if (
            given is None
            and not reading.every
            and layout
            and _has_stored_shape(item, layout.channels)
        ):
            values, timeline = item, NO_TIMELINE  # its values are checked with those of its chunk
        else:
            values, layout, timeline = _checked_item(item, given, layout, number, reading)
        if series and (len(series) == CHUNK_ITEMS or size + values.nbytes > CHUNK_BYTES):
            yield _pack_items(series, timelines, first, layout, reading)
            series, timelines, size, first = [], [], 0, number
        series.append(values.copy() if may_reuse_buffer else values)
        timelines.append(timeline)
        size += values.nbytes
    if series and layout:
        yield _pack_items(series, timelines, first, layout, reading)


def _has_stored_shape(item: Any, channels: int) -> bool:
    return (
        type(item) is np.ndarray
        and item.dtype in STORED_TYPES
        and (item.shape[1:] == (channels,) or item.ndim == 1 == channels)
        and 0 < item.nbytes <= CHUNK_BYTES
    )


def _checked_item(
    item: Any, times: Any, layout: Layout | None, number: int, reading: _Reading
) -> tuple[Array, Layout, Timeline]:
    what = f"{reading.what} {number}"
    if isinstance(item, Number):
        raise InputError(
            f"{what} is the number {item}, not a series. "
            "If one series was given in place of a collection, pass [series]."
        )
    return as_timed_series(item, times, layout, what, reading.missing, reading.every)


def _pack_items(
    series: list[Array], timelines: list[Timeline], first: int, layout: Any, reading: _Reading
) -> Chunk:
    """One pass checks all the values. Only a flaw or padding makes it go item by item."""
    packed = pack(series, layout.channels)
    if not all(is_clean(pool) for pool in (packed.values32, packed.values64)):
        for at, values in enumerate(series):
            if not is_clean(values):
                series[at], _, timelines[at] = _checked_item(
                    values, None, layout, first + at, reading
                )
        packed = pack(series, layout.channels)
    return _chunk(packed, layout, timelines)


def _array_chunks(array: Any, layout: Layout | None, reading: _Reading) -> Iterator[Chunk]:
    items, steps, channels = array.shape
    if not items:
        return
    layout = fit_shape((steps, channels), layout, f"{reading.what} 0", "array.transpose(0, 2, 1)")
    value_bytes = 4 if array.dtype == np.float32 else 8
    chunk_items = max(1, min(CHUNK_ITEMS, CHUNK_BYTES // (steps * channels * value_bytes)))
    for first in range(0, items, chunk_items):
        part = np.asanyarray(array[first : first + chunk_items])
        packed = _pack_array(part)
        if packed is None:  # find the item to name, or the gaps to fill
            yield from _item_chunks(part, first, layout, reading)
            continue
        times = zip(reading.times.take(len(part)) or [], packed.lengths(), strict=False)
        timelines = [
            timeline_of(given, steps, length, f"{reading.what} {number}")
            for number, (given, length) in enumerate(times, first)
        ]
        yield _chunk(packed, layout, timelines)


def _pack_array(part: Array) -> Packed | None:
    """An (item, time, channel) array without its padding, or None if it has any other flaw."""
    if part.dtype.kind not in REAL_KINDS:
        return None
    items, steps, channels = part.shape
    values = as_floats(part, "the array")
    lengths = np.full(items, steps)
    if not is_clean(values):
        kept = unpadded_rows(values)
        values, lengths = values[kept], kept.sum(axis=1)
        if not (lengths.all() and is_clean(values)):
            return None
    pool = frozen(values.reshape(-1)), offsets_of(lengths * channels)
    no_runs = np.zeros(items + 1, np.int64)
    if values.dtype == np.float32:
        return Packed(*pool, np.empty(0, np.float64), no_runs, channels)
    return Packed(np.empty(0, np.float32), no_runs, *pool, channels)


def _chunk(series: Packed, layout: Layout, timelines: list[Timeline]) -> Chunk:
    says_anything = any(x.times is not None or x.filled is not None for x in timelines)
    return Chunk(series, layout, timelines if says_anything else None)


def _joined(parts: list[Packed]) -> Packed:
    if len(parts) == 1:
        return parts[0]
    return Packed(
        np.concatenate([part.values32 for part in parts]),
        offsets_of(np.concatenate([np.diff(part.offsets32) for part in parts])),
        np.concatenate([part.values64 for part in parts]),
        offsets_of(np.concatenate([np.diff(part.offsets64) for part in parts])),
        parts[0].channels,
    )


def _unambiguous(collection: Any, layout: Layout | None) -> Any:
    """The collection as a 3-D array or an iterable of series. Ambiguous input is refused."""
    if isinstance(collection, str | bytes | PathLike):
        raise InputTypeError(
            f"Series are expected, not the text or path {reprlib.repr(collection)}. "
            "Read the file into arrays or frames first."
        )
    if isinstance(collection, Mapping):
        raise InputTypeError(
            "Series are expected, not a dict. If it maps ids to series, pass list(d.values()) "
            "and ids=list(d). If it maps channels to values, make it a frame and pass [frame]."
        )
    if is_frame(collection):
        return _from_frame(collection, layout)
    if is_item(collection):
        return [collection]
    dimensions = getattr(collection, "ndim", None)
    if dimensions == 2:
        return _from_matrix(np.asanyarray(collection), layout, "array")
    if dimensions == 0 or not (dimensions == 3 or isinstance(collection, Iterable)):
        raise InputTypeError(
            f"Series are expected, not {reprlib.repr(collection)}. "
            "Pass a 3-D array (item, time, channel), or a list of series."
        )
    return collection


def _from_frame(frame: Any, layout: Layout | None) -> Any:
    table = read_frame(frame, "the frame")
    if table.names is None and table.times is None:
        return _from_matrix(table.values, layout, "frame")
    # Named columns could also be the steps of one-channel series, one series a row.
    rows_could_be_series = layout is None or (layout.channels == 1 and table.values.shape[1] > 1)
    if table.times is None and rows_could_be_series:
        raise _ambiguity(table.values.shape, "frame")
    return [frame]


def _from_matrix(matrix: Any, layout: Layout | None, noun: str) -> Any:
    if layout is None or layout.channels == matrix.shape[1] == 1:
        raise _ambiguity(matrix.shape, noun)
    if layout.channels == 1:
        return np.expand_dims(matrix.view(np.ndarray) if type(matrix) is np.matrix else matrix, 2)
    return [matrix]


def _ambiguity(shape: tuple[int, ...], noun: str) -> InputError:
    rows, columns = shape
    array = "frame.to_numpy()" if noun == "frame" else noun
    return InputError(
        f"A collection is expected, and this {noun} of shape {shape} can be read in two ways. "
        f"For one series of {rows} steps and {columns} channels, pass [{noun}]. "
        f"For {rows} one-channel series of {columns} steps, pass {array}[:, :, None]."
    )
