"""Arrays in which no vector straddles two cache lines."""

import numpy as np

from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import allocating

_CACHE_LINE = 64  # bytes


@allocating
def aligned(size: int, like: Array) -> Array:
    """An empty array that starts on a cache line. Outside kernels, call `aligned.py_func`."""
    memory = np.empty(size + _CACHE_LINE // like.itemsize, like.dtype)
    return memory[-np.int64(memory.ctypes.data) % _CACHE_LINE // like.itemsize :][:size]
