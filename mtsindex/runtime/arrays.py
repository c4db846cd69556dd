"""The `Array` alias, read-only views, and offsets into flat arrays."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def frozen(array: Array) -> Array:
    """A read-only view, for an array that is shared or handed to a user."""
    view = array.view()
    view.setflags(write=False)
    return view


def offsets_of(sizes: Array | Sequence[int]) -> Array:
    """Where consecutive runs of these sizes start, followed by where the last one ends."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.asarray(sizes).cumsum(dtype=np.int64, out=offsets[1:])
    return offsets
