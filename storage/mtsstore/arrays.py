"""Ragged columns and aligned, read-only arrays, used throughout the store."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
ALIGNMENT = 64


class Ragged(NamedTuple):
    """Rows of any length: row i is `data[offsets[i]:offsets[i + 1]]`."""

    data: Array
    offsets: Array


def offsets_of(lengths: Sequence[int] | Array) -> Array:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def is_well_formed(column: Ragged, rows: int) -> bool:
    data, offsets = column
    return bool(
        data.ndim == 1
        and offsets.dtype == np.int64
        and offsets.shape == (rows + 1,)
        and offsets[0] == 0
        and offsets[-1] == len(data)
        and (offsets[1:] >= offsets[:-1]).all()
    )


def take_rows(column: Ragged, start: int, stop: int, keep: Array | None = None) -> Ragged:
    """Rows `start` to `stop`; of those, only the ones that `keep` marks."""
    offsets = column.offsets[start : stop + 1]
    data = column.data[offsets[0] : offsets[-1]]
    if keep is None:
        return Ragged(data, offsets - offsets[0])
    lengths = np.diff(offsets)
    return Ragged(data[np.repeat(keep, lengths)], offsets_of(lengths[keep]))


def aligned_bytes(size: int) -> Array:
    spare = np.empty(size + ALIGNMENT, np.uint8)
    start = -spare.ctypes.data % ALIGNMENT
    return spare[start : start + size]


def frozen_copy(array: Array) -> Array:
    """Aligned, contiguous and read-only, like the arrays of a mapped file."""
    copy = np.ndarray(array.shape, array.dtype, aligned_bytes(array.nbytes))
    copy[...] = array
    copy.flags.writeable = False
    return copy
