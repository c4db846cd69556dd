"""Scratch space for what may not fit in memory, and the batches in which it is read back."""

from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np

from mtsindex.io.collection import Array
from mtsindex.io.records import BLOCK_BYTES


def spool() -> IO[bytes]:
    """Scratch space: in memory while it is small, and then in the system's temporary folder."""
    return SpooledTemporaryFile(4 * BLOCK_BYTES)


def run_edges(rising: Array) -> Array:
    """Where each run of equal numbers starts, and where the last one stops."""
    return np.flatnonzero(np.diff(rising, prepend=-1, append=-1))


def batch_edges(sizes: Array, nbytes: int) -> Array:
    """The edges of runs that each hold about `nbytes`, or one entry if that is larger."""
    return run_edges((sizes.cumsum() - sizes) // nbytes)
