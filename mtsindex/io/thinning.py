"""Series cut down to what a plot can show."""

import numpy as np

from mtsindex.io.collection import Array


def thinned(values: Array, points: int) -> tuple[Array, Array]:
    """At most `points` steps and rows: each stretch's extremes, so that no spike is lost."""
    if len(values) <= points:
        return np.arange(len(values)), values
    starts = np.arange(points // 2) * len(values) // (points // 2)
    low, high = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
    rises = values[starts] <= values[np.append(starts[1:], len(values)) - 1]
    pairs = np.stack([np.where(rises, low, high), np.where(rises, high, low)], axis=1)
    return starts.repeat(2), pairs.reshape(-1, values.shape[1])
