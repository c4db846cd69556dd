"""The formulas of Yang and Shahabi (2004) for one pair of series, as public functions."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from mtsindex.measures.eros.measure import Eros
from mtsindex.measures.functions import bind_to_pair, distance
from mtsindex.runtime.arrays import Array

Weights: TypeAlias = str | Sequence[float] | Array


def d_eros(a: Any, b: Any, weights: Weights = "ratio") -> float:
    """√(Σ wᵢ·min(‖aᵢ − bᵢ‖, ‖aᵢ + bᵢ‖)²) over the two series' principal axes (equation 7).

    >>> round(mts.d_eros(series[0], 5 * series[0] + 1), 3) == 0
    True
    """
    return distance(a, b, Eros(weights))


def eros_similarity(a: Any, b: Any, weights: Weights = "ratio") -> float:
    """Σ wᵢ·|⟨aᵢ, bᵢ⟩|, from 0 to 1, which is 1 − D_Eros² / 2 (equation 5).

    >>> mts.eros_similarity(series[0], series[0]) == 1
    True
    """
    return max(1 - d_eros(a, b, weights) ** 2 / 2, 0.0)


def d_min(a: Any, b: Any, weights: Weights = "ratio") -> float:
    """The lower bound √(Σ wᵢ·‖|aᵢ| − |bᵢ|‖²) on D_Eros (equation 9).

    >>> mts.d_min(series[0], series[1]) <= mts.d_eros(series[0], series[1]) + 1e-9
    True
    """
    return _between_axes(a, b, weights, np.abs)


def d_max(a: Any, b: Any, weights: Weights = "ratio") -> float:
    """The upper bound √(Σ wᵢ·‖aᵢ − bᵢ‖²) on D_Eros (equation 8).

    It depends on the axes' signs: the first entry of about the largest magnitude is positive.

    >>> mts.d_max(series[0], series[1]) >= mts.d_eros(series[0], series[1]) - 1e-9
    True
    """
    return _between_axes(a, b, weights, np.positive)


def _between_axes(a: Any, b: Any, weights: Weights, transform: np.ufunc) -> float:
    bound_measure, eigenpairs = bind_to_pair(a, b, Eros(weights))
    first, second = (transform(eigenpairs.axes(row).astype(np.float64)) for row in (0, 1))
    shared, either = sorted((len(first), len(second)))
    squares = np.full(either, 2.0)  # a component that is null in one series only
    squares[:shared] = np.square(first[:shared] - second[:shared]).sum(axis=1)
    fixed: Any = bound_measure.measure
    return float(np.sqrt(squares @ fixed.weights[:either]))
