"""MESSI, an iSAX index with exact DTW search for one normalised channel. An optional install."""

from contextlib import chdir
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.answers import K, Neighbours
from benchmarks.peers.dtw_matrices import band_radius
from benchmarks.timing import Peer

MISSING = "MESSI is optional, and daisy-exact-search is not installed: it needs a C++ compiler"
LEAF_SIZES = (100, 500, 2_000)  # a leaf larger than its buffers, 2,000, crashes it


def dtw_searches(items: np.ndarray) -> list[Peer]:
    rows = np.array(items[:, :, 0])
    with TemporaryDirectory() as folder, chdir(folder):  # it makes an empty folder where it runs
        indexes = {size: _index(rows, size) for size in LEAF_SIZES}
    return [
        Peer(f"MESSI, leaves of {size}", partial(_search, index, rows))
        for size, index in indexes.items()
    ]


def _index(rows: np.ndarray, leaf_size: int):
    import daisy

    index = daisy.Messi(daisy.DistanceType.DTW)
    index.setNumThreads(1)
    index.setIndexWorkers(1)
    index.setSearchWorkers(1)
    index.setLeafSize(leaf_size)
    index.setWarpingWindow(band_radius(rows.shape[1]))
    index.buildIndex(rows)
    return index


def _search(index, _rows: np.ndarray, query: np.ndarray) -> Neighbours:
    """`_rows` is passed along to stay alive, in case the index only points into it."""
    (ids,), (squares,) = index.searchIndex(query.reshape(1, -1), K)
    return Neighbours(ids, np.sqrt(squares))
