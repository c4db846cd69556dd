"""What the command line and the page both do to make a query of a file's series."""

from collections.abc import Sequence

import numpy as np

import mtsindex as mts
from mtsindex.io.collection import Array
from mtsindex.io.records import folded


def places(wanted: Sequence[str], found: Sequence[str]) -> dict[int, int]:
    """For the position of each wanted name that was found, its position among those found.

    Letter case and spacing count only where they tell two names apart.
    """
    distinct = all(len(set(map(folded, names))) == len(names) for names in (wanted, found))
    key = folded if distinct else str
    columns = {key(name): at for at, name in enumerate(found)}
    return {at: columns[key(name)] for at, name in enumerate(wanted) if key(name) in columns}


def interpolated(values: Array, name: object) -> Array:
    """The series with its gaps filled as `Database.add` fills them. `name` goes into errors."""
    if not np.isnan(values).any():
        return values
    with mts.open(None) as scratch:
        try:
            return scratch.get(scratch.add([values], missing="interpolate")[0]).values
        except mts.InputError as error:
            raise mts.InputError(f"{name}: {error}") from error
