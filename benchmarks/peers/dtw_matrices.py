"""Every DTW distance between two collections, from each library. None of these prunes.

Each function takes float64 `(time, channel)` series and a radius in samples, and returns a matrix.
With `ys=None` it compares `xs` with itself and computes one triangle only.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from aeon.distances import dtw_pairwise_distance
from dtaidistance import dtw
from tsdistances import dtw_distance
from tslearn.metrics import cdist_dtw

from benchmarks.timing import Peer

PAIRWISE_ITEMS = 200


def band_radius(length: int) -> int:
    """A 10% band, rounded up."""
    return -(-length // 10)


def without_single_channel(series: np.ndarray) -> np.ndarray:
    return series[..., 0] if series.shape[-1] == 1 else series


def _aeon(xs, ys, radius: int) -> np.ndarray:
    # Transposed views, not copies: with a step's channels adjacent, aeon is up to 4 times faster.
    others = None if ys is None else ys.transpose(0, 2, 1)
    window = (radius + 0.5) / xs.shape[1]
    return np.sqrt(dtw_pairwise_distance(xs.transpose(0, 2, 1), others, window=window))


def _tslearn(xs, ys, radius: int) -> np.ndarray:
    return cdist_dtw(xs, ys, global_constraint="sakoe_chiba", sakoe_chiba_radius=radius)


def _tsdistances(xs, ys, radius: int) -> np.ndarray:
    others = None if ys is None else ys[..., 0]
    band = (radius - 0.25) / xs.shape[1]  # it rounds the radius up
    return np.sqrt(dtw_distance(xs[..., 0], others, band=band, par=False))


def dtaidistance_matrix(series, radius: int, **options):
    # use_pruning is off: it gains nothing here, and 2.5.1 can then return infinity.
    many_channels = series[0].ndim == 2
    return dtw.distance_matrix(
        series, window=radius + 1, use_c=True, use_ndim=many_channels, use_pruning=False, **options
    )


def libraries(items) -> dict[str, Callable]:
    """Those that compute our DTW on such items. dtaidistance has its own ways to search."""
    found = {"tslearn": _tslearn}
    if isinstance(items, np.ndarray):  # the others shape the band differently if lengths differ
        found["aeon"] = _aeon
        if items.shape[2] == 1:
            found["tsdistances"] = _tsdistances
    return found


def pairwise_peers(items: np.ndarray) -> list[Peer]:
    """Peers that take float64 items and return the top left corner of their matrix."""
    count, radius = len(items), band_radius(items.shape[1])
    part = min(count, PAIRWISE_ITEMS)
    matrices = {name: partial(matrix, ys=None) for name, matrix in libraries(items).items()}
    matrices["dtaidistance"] = lambda xs, radius: dtaidistance_matrix(
        without_single_channel(xs), radius
    )
    return [
        Peer(
            f"{name}, scaled from {part} items",
            lambda xs, matrix=matrix: matrix(xs[:part], radius=radius),
            scale=count * (count - 1) / (part * (part - 1)),
        )
        for name, matrix in matrices.items()
    ]
