"""A measure made from the user's own function. It has no index, so it uses the default scan."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from mtsindex.errors import InputError, InputTypeError
from mtsindex.measures.base import BoundMeasure, Measure, Summary
from mtsindex.measures.options import checked_length
from mtsindex.runtime.arrays import Array
from mtsindex.series.prepare import Prepared


@dataclass(frozen=True, repr=False, eq=False)
class Custom(Measure):
    """Any distance, as a function of two prepared float64 (time, channel) arrays.

    `function(query, item)` returns a finite number of 0 or more, and need not be symmetric. A
    search calls it for every item that passes the filter, from the thread that asked. `length`
    first resamples both series: to a number of steps, or to the items' "mean".

    >>> chebyshev = mts.Custom(lambda a, b: np.abs(a - b).max())
    >>> db.search(series[7], k=1, measure=chebyshev).ids
    array([7])
    """

    function: Callable[[Array, Array], float]
    length: int | str | None = None

    symmetric = has_json = thread_safe = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("length", checked_length(self.length))
        if not callable(self.function):
            raise InputTypeError(f"Custom needs a function of two series, not {self.function!r}.")

    def _key(self) -> tuple[Any, ...]:
        """The function counts by identity, since a callable object need not be hashable."""
        return id(self.function), self.length, self.channels, self.scale, self.normalize

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Custom) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        written = repr(self.function)
        return super().__repr__().replace(written, getattr(self.function, "__name__", written), 1)

    def bind(self, summary: Summary) -> "BoundCustom":
        steps = summary.steps(self.length)
        return BoundCustom(replace(self, length=steps or self.length), summary, steps)


class BoundCustom(BoundMeasure[Prepared]):
    measure: Custom

    def distances(self, left: Prepared, i: Array, right: Prepared, j: Array) -> Array:
        pairs = zip(map(left.series, i.tolist()), map(right.series, j.tolist()), strict=True)
        # Copies, because the function may write to its arguments.
        return np.array([self._call(a.copy(), b.copy()) for a, b in pairs])

    def _call(self, a: Array, b: Array) -> float:
        distance: Any = self.measure.function(a, b)
        if not isinstance(distance, Real) or not 0 <= float(distance) < math.inf:
            raise InputError(
                f"The function of Custom returned {distance!r:.60} for series of shapes {a.shape} "
                f"and {b.shape}. It must return one finite number of 0 or more."
            )
        return float(distance)

    def pair_seconds(self, left_steps: int, right_steps: int) -> float:
        return 1e-5  # a guess: the copies and a call of a few NumPy operations
