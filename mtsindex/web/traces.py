"""Series cut down to what a plot can show."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def thinned(values: NDArray[Any], points: int) -> NDArray[Any]:
    """At most `points` rows: each stretch's lowest and highest value, so that no spike is lost."""
    if len(values) <= points:
        return values
    starts = np.arange(points // 2) * len(values) // (points // 2)
    low, high = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
    rises = values[starts] <= values[np.append(starts[1:], len(values)) - 1]
    pairs = np.stack([np.where(rises, low, high), np.where(rises, high, low)], axis=1)
    return pairs.reshape(-1, values.shape[1])


def trace(
    values: NDArray[Any], channels: list[int], points: int, normalize: bool | str = False
) -> dict[str, Any]:
    """A line for each of `channels`, at the level and scale at which the measure compares it."""
    chosen = values[:, channels].astype(np.float64)
    if normalize:
        varies = np.ptp(chosen, axis=0) > 0
        chosen = (chosen - chosen.mean(axis=0)) * varies
        if normalize is True:
            deviations = chosen.std(axis=0)
            chosen /= np.where(deviations > 0, deviations, 1)
    return {"steps": len(values), "lines": thinned(chosen, points).T.tolist()}
