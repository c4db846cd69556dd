"""A series as the lines that the page draws."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mtsindex.io.thinning import thinned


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
    return {"steps": len(values), "lines": thinned(chosen, points)[1].T.tolist()}
