"""MESSI, an iSAX index with exact DTW search for one normalised channel. An optional install."""

from functools import partial

import numpy as np

from benchmarks.answers import K, Neighbours
from benchmarks.peers.dtw_matrices import band_radius
from benchmarks.timing import Peer

MISSING = "MESSI is optional, and daisy-exact-search is not installed: it needs a C++ compiler"
LEAF_SIZES = (100, 500, 2_000)  # a leaf larger than its buffers, 2,000, crashes it


def dtw_searches(items: np.ndarray) -> list[Peer]:
    rows = np.array(items[:, :, 0])
    return [
        Peer(f"MESSI, leaves of {size}", partial(_search, _index(rows, size), rows))
        for size in LEAF_SIZES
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
