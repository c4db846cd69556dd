"""Reads NumPy arrays a few rows at a time, never unpickling, for detection.py and npz.py."""

import math
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from mtsindex.errors import option
from mtsindex.io.records import CHUNK_BYTES, Context, Record, unpadded
from mtsindex.runtime.arrays import Array

npy_format: Any = np.lib.format  # NumPy gives these functions no types
_MANY_CHANNELS = 16


class ArrayFile:
    """An array in .npy form, read in order along its first axis."""

    def __init__(self, file: IO[bytes], context: Context) -> None:
        self._file, self._context, self._done = file, context, 0
        try:
            old = npy_format.read_magic(file) == (1, 0)
            header = npy_format.read_array_header_1_0 if old else npy_format.read_array_header_2_0
            self.shape, by_columns, self.dtype = header(file)
        except ValueError as error:
            raise context.error(f"it is not a NumPy array: {error}") from error
        if self.dtype.hasobject:
            raise context.error(
                "it holds pickled objects, which could run code and are never read. Save numbers "
                "and strings only; for unequal lengths, pad with NaN or use mts.write."
            )
        self._whole = self._read(self.shape[::-1]).T if by_columns else None

    def take(self, count: int) -> Array:
        self._done += count
        if self._whole is not None:
            return self._whole[self._done - count : self._done]
        return self._read((count, *self.shape[1:]))

    def floats(self, count: int) -> Array:
        if self.dtype.kind not in "biuf":
            raise self._context.error(f"it holds {self.dtype}. Save an array of real numbers.")
        single = self.dtype.kind == "f" and self.dtype.itemsize == 4
        return self.take(count).astype(np.float32 if single else np.float64)

    def chunks(self) -> Iterator[Array]:
        rows = max(1, CHUNK_BYTES // max(1, 8 * math.prod(self.shape[1:])))
        for first in range(0, self.shape[0], rows):
            yield self.floats(min(rows, self.shape[0] - first))

    def _read(self, shape: tuple[int, ...]) -> Array:
        size, data = math.prod(shape) * self.dtype.itemsize, bytearray()
        while len(data) < size:  # in pieces, since a damaged header may claim any size
            piece = self._file.read(min(size - len(data), CHUNK_BYTES))
            if not piece:
                raise self._context.error("it is cut short. Copy or save it again.")
            data += piece
        return np.frombuffer(data, self.dtype).reshape(shape)


def read(file: IO[bytes], context: Context) -> Iterator[Record]:
    return array_records(ArrayFile(file, context), context, context.options.layout)


def array_records(array: ArrayFile, context: Context, layout: str | None) -> Iterator[Record]:
    options, shape = context.options, array.shape
    if not 1 <= len(shape) <= 3 or 0 in shape:
        raise context.error(
            f"it has shape {shape}. Save (time,), (time, channel) or (item, time, channel)."
        )
    unspecified = layout is None and options.channels_first is None and not options.window
    if len(shape) == 2 and unspecified and context.alone and shape[1] > 1:
        one = option("layout", "columns") + f" for one series of {shape[1]} channels"
        many = option("layout", "rows") + f" for {shape[0]} series of one."
        raise context.error(f"shape {shape} can be read in two ways. Pass " + one + ", or " + many)
    by_rows = len(shape) == 2 and layout == "rows"
    too_wide = len(shape) > 1 and shape[-1] >= max(_MANY_CHANNELS, 2 * shape[-2])
    if too_wide and not by_rows and options.channels_first is None:
        fix = option("channels_first", True) + " if it is (channel, time), as in aeon, or "
        fix += option("channels_first", False) + " if it is as it seems."
        raise context.error(f"shape {shape} has far more channels than steps. Pass " + fix)
    if len(shape) == 3 or by_rows:
        items = (item for chunk in array.chunks() for item in chunk)
        for number, item in enumerate(items):
            yield Record(unpadded(_time_first(item, context)), number)
    elif options.window and not options.channels_first:
        start = 0
        for chunk in array.chunks():
            yield Record(_time_first(chunk, context), start=start, continues=start > 0)
            start += len(chunk)
    else:
        yield Record(unpadded(_time_first(array.floats(shape[0]), context)))


def _time_first(series: Array, context: Context) -> Array:
    if series.ndim == 1:
        return series[:, None]
    return np.ascontiguousarray(series.T if context.options.channels_first else series)
