"""What accounts for a distance, for `explain`, and an estimate of it that suits any measure."""

from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mtsindex.runtime.arrays import Array
from mtsindex.series.packed import pack_one
from mtsindex.series.prepare import AS_GIVEN, Preparation, prepare

if TYPE_CHECKING:
    from mtsindex.measures.base import BoundMeasure

_STRETCHES = 16  # each costs two distances


class Contributions(NamedTuple):
    """Amounts of 0 or more. If `exact`, each array is the terms of the measure's sum."""

    channels: Array  # for each channel that the measure keeps
    steps: Array | None = None  # for equal stretches of the query; None if time order is ignored
    exact: bool = True


def by_swapping(bound_measure: "BoundMeasure[Any]", query: Array, item: Array) -> Contributions:
    """Credit each channel, and each stretch of time, with the sum of two effects.

    One is how far the distance falls when the item takes that part from the query. The other is
    how far the query moves from itself when it takes that part from the item. The first alone
    misses parts that hide each other, as under a maximum.
    """
    distance = bound_measure.pair_distance
    whole, none = distance(query, item), distance(query, query)
    sides = (item, _resampled(query, len(item))), (query, _resampled(item, len(query)))

    def effect(channels: int | slice, start: float, stop: float) -> float:
        distances = []
        for own, other in sides:
            mixed, part = (
                own.copy(),
                (slice(round(start * len(own)), round(stop * len(own))), channels),
            )
            mixed[part] = other[part]
            distances.append(distance(query, mixed))
        return max(whole - distances[0], 0) + max(distances[1] - none, 0)

    kept = bound_measure.preparation.channels.tolist() or range(bound_measure.channels)
    edges = np.linspace(0, 1, min(_STRETCHES, len(query)) + 1)
    by_channel = [effect(channel, 0, 1) for channel in kept]
    by_stretch = [effect(slice(None), start, stop) for start, stop in pairwise(edges)]
    return Contributions(np.array(by_channel), np.array(by_stretch), exact=False)


def _resampled(values: Array, steps: int) -> Array:
    preparation = Preparation(np.empty(0, np.int64), np.empty(0), steps, AS_GIVEN)
    return prepare(pack_one(values), np.arange(1), preparation).series(0)
