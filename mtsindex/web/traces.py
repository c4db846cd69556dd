"""A series as the lines that the page draws."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mtsindex.edge_tools.lines import normalized, thinned


def trace(
    values: NDArray[Any], channels: list[int], points: int, normalize: bool | str = False
) -> dict[str, Any]:
    """A line for each of `channels`, at the level and scale at which the measure compares it."""
    chosen = normalized(values[:, channels].astype(np.float64), normalize)
    return {"steps": len(values), "lines": thinned(chosen, points)[1].T.tolist()}
