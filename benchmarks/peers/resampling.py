"""Peers on series brought to one length. They pay for resampling the query, as we do."""

from collections.abc import Callable

import numpy as np

from benchmarks.timing import Peer
from benchmarks.workloads import resample


def at_length(make_peers: Callable, items, length: int | None, dtype="float64") -> list[Peer]:
    """`make_peers(items)`, on resampled items and queries unless `length` is None."""
    if length is None:
        return make_peers(items)

    def resampling(peer: Peer) -> Peer:
        def call(query: np.ndarray):
            return peer.call(resample(query, length).astype(dtype, copy=False))

        return Peer(peer.name, call)

    resampled = np.array([resample(item, length) for item in items], dtype)
    return [resampling(peer) for peer in make_peers(resampled)]
