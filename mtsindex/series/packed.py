"""Many series in flat arrays: the form in which they are stored and in which kernels read them."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mtsindex.runtime.arrays import Array, frozen, offsets_of


class Packed(NamedTuple):
    """Series i is `values[offsets[i]:offsets[i + 1]]` as (time, channel), in float32 or float64.

    Its range in the other type is empty. All arrays are contiguous.
    """

    values32: Array
    offsets32: Array
    values64: Array
    offsets64: Array
    channels: int

    @property
    def items(self) -> int:
        return len(self.offsets32) - 1

    def lengths(self) -> Array:
        edges = self.offsets32 + self.offsets64
        lengths: Array = (edges[1:] - edges[:-1]) // self.channels
        return lengths

    def series(self, row: int) -> Array:
        """A view of one series."""
        values = self.values32[self.offsets32[row] : self.offsets32[row + 1]]
        if not len(values):
            values = self.values64[self.offsets64[row] : self.offsets64[row + 1]]
        return values.reshape(-1, self.channels)


_NO_VALUES32, _NO_VALUES64 = frozen(np.empty(0, np.float32)), frozen(np.empty(0))
_NO_OFFSETS = offsets_of([0])
ONLY_ROW = np.zeros(1, np.int64)  # the rows of a `pack_one`


@functools.lru_cache(maxsize=1024)
def _offsets_of_one(size: int) -> Array:
    return frozen(np.array((0, size), np.int64))


def pack_one(series: Array) -> Packed:
    """Wrap one contiguous (time, channel) array without copying it."""
    values, offsets = series.ravel(), _offsets_of_one(series.size)
    if values.itemsize == 4:
        return Packed(values, offsets, _NO_VALUES64, _NO_OFFSETS, series.shape[1])
    return Packed(_NO_VALUES32, _NO_OFFSETS, values, offsets, series.shape[1])


def pack(series: Sequence[Array], channels: int) -> Packed:
    """Copy (time, channel) arrays of float32 or float64 into one `Packed`."""

    def of_type(dtype: type) -> tuple[Array, Array]:
        flat = [item.ravel() for item in series if item.dtype == dtype]
        values = np.concatenate(flat) if flat else np.empty(0, dtype)
        return values, offsets_of([item.size * (item.dtype == dtype) for item in series])

    return Packed(*of_type(np.float32), *of_type(np.float64), channels)
