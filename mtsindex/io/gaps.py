"""Gaps in a query that was read from a file."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import mtsindex as mts


def interpolated(values: NDArray[Any], name: object) -> NDArray[Any]:
    """The series with its gaps filled as `Database.add` fills them. `name` goes into errors."""
    if not np.isnan(values).any():
        return values
    with mts.open(None) as scratch:
        try:
            return scratch.get(scratch.add([values], missing="interpolate")[0]).values
        except mts.InputError as error:
            raise mts.InputError(f"{name}: " + error.message) from error
