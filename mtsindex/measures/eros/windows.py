"""Eros's window filter: keeps the windows whose first principal axis may be near the pattern's.

Let S be a window's covariance, λ and b its first eigenpair, and a the pattern's first axis. Then
‖Sᵖa‖ ≥ λᵖ·|⟨a, b⟩|, and λ ≥ ‖Sv‖ for any unit v, which is carried from window to window. That
bounds the cosine with no decomposition. It needs no gap between eigenvalues, so a small error in
the rolling S is a small error in the bound. Rows are padded with zeros to a multiple of DOUBLES.
"""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.measures.base import BoundMeasure
from mtsindex.measures.windows import (
    DISTINCT,
    Bounds,
    Runner,
    WindowFilter,
    nonzero_square,
    unbounded,
)
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, inlined, kernel
from mtsindex.runtime.simd import DOUBLES, load, multiply_add, peek, store, total, zeros
from mtsindex.series.packed import Packed
from mtsindex.series.prepare import STANDARDIZED, Prepared

_POWERS = 8  # the largest p that is tried; each costs a matrix-vector product
_CANCELLATION = 1e4  # the most that all squares ever summed may exceed a channel's spread


class Moments(NamedTuple):
    """Rolling sums of the steps, less an anchor that is one of the window's own steps."""

    products: Array  # (channel, channel) sums of products
    sums: Array
    mass: Array  # the squares of every step that was added or removed since the last restart
    anchor: Array
    step: Array  # the step being added or removed, less the anchor
    gains: Array  # 1 / deviation of each channel if standardizing, and else 1
    covariance: Array  # with a trace of 1
    steps: int  # in a window
    standardize: bool
    work: Array  # three vectors for `_may_align`


@helper
def _roll(values: Array, step: int, sign: float, moments: Moments) -> None:
    channels, stride = moments.products.shape
    for channel in range(channels):
        value = peek(values, step * channels + channel) - moments.anchor[channel]
        moments.step[channel] = value
        moments.sums[channel] += sign * value
        moments.mass[channel] += nonzero_square(value)
    for column in range(0, stride, DOUBLES):
        run = load(moments.step, column, DOUBLES) * sign
        for row in range(channels):
            at = row * stride + column
            before = load(moments.products, at, DOUBLES)
            store(moments.products, at, multiply_add(run, peek(moments.step, row), before))


@helper
def _restart(values: Array, start: int, steps: int, moments: Moments) -> None:
    channels, stride = moments.products.shape
    for channel in range(channels):
        moments.anchor[channel] = peek(values, (start + steps - 1) * channels + channel)
        moments.sums[channel] = moments.mass[channel] = 0
        for column in range(stride):
            moments.products[channel, column] = 0
    for step in range(start, start + steps):
        _roll(values, step, 1.0, moments)


@helper
def _fill_covariance(moments: Moments) -> bool:
    """False if too many digits have cancelled, or if nothing varies."""
    (channels, stride), sums, gains = moments.products.shape, moments.sums, moments.gains
    trace = mass = 0.0
    for channel in range(channels):
        spread = moments.products[channel, channel] - sums[channel] / moments.steps * sums[channel]
        gains[channel] = 1.0
        if not moments.standardize:
            trace, mass = trace + spread, mass + moments.mass[channel]
        elif moments.mass[channel]:
            if not max(moments.mass[channel] / _CANCELLATION, 1e-270) < spread < 1e300:
                return False
            gains[channel], trace = 1 / np.sqrt(spread), trace + 1
    if not max(mass / _CANCELLATION, 1e-270) < trace < 1e300:
        return False
    for row in range(channels):
        mean, gain = sums[row] / moments.steps, gains[row] / trace
        for column in range(0, stride, DOUBLES):
            at = row * stride + column
            products = load(moments.products, at, DOUBLES)
            run = multiply_add(load(sums, column, DOUBLES), -mean, products)
            store(moments.covariance, at, run * load(gains, column, DOUBLES) * gain)
    return True


@inlined
def _apply(matrix: Array, vector: Array, gain: float, out: Array) -> float:
    """Write gain · matrix · vector, and return its squared norm."""
    (channels, stride), squares = matrix.shape, zeros(out, DOUBLES)
    for column in range(0, stride, DOUBLES):
        run = zeros(out, DOUBLES)
        for row in range(channels):
            run = multiply_add(load(matrix, row * stride + column, DOUBLES), peek(vector, row), run)
        run = run * gain
        store(out, column, run)
        squares = multiply_add(run, run, squares)
    return total(squares)  # type: ignore[no-any-return]


@helper
def _may_align(covariance: Array, axis: Array, cosine: float, work: Array) -> bool:
    """False if the cosine is surely smaller. work[0] is the carried vector v, of norm at most 1."""
    largest, widest = np.sqrt(_apply(covariance, work[0], 1.0, work[1])), -1
    for channel in range(len(covariance)):
        if covariance[channel, channel] > largest:
            largest, widest = covariance[channel, channel], channel
    for channel in range(len(covariance)):
        work[0, channel] = work[1, channel] / largest if widest < 0 else channel == widest
        work[1, channel] = axis[channel]
    for power in range(_POWERS):
        if _apply(covariance, work[1 + power % 2], 1 / largest, work[2 - power % 2]) < cosine**2:
            return False
    return True


@helper
def _flag_windows(
    values: Array, kinds: Array, axis: Array, least: float, moments: Moments, kept: Array
) -> None:
    age = steps = moments.steps  # age: windows since a restart; at `steps` the anchor has left
    for start in range(len(kinds)):
        age = age + 1 if kinds[start] == DISTINCT else steps
        if kinds[start] != DISTINCT:
            continue
        if age < steps:
            _roll(values, start - 1, -1.0, moments)
            _roll(values, start + steps - 1, 1.0, moments)
        if age >= steps or not _fill_covariance(moments):
            _restart(values, start, steps, moments)
            age = 0
            if not _fill_covariance(moments):
                kept[start] = True
                continue
        kept[start] = _may_align(moments.covariance, axis, least, moments.work)


@kernel
def flag_aligned(
    excerpt: Prepared, kinds: Array, steps: int, standardize: bool, axis: Array, cosine: float
) -> Array:
    """A flag for each window whose first axis may have at least this cosine with `axis`."""
    channels = excerpt.channels
    stride = -(-channels // DOUBLES) * DOUBLES
    rows, work = np.zeros((5, stride)), np.zeros((3, stride))
    products, matrix = np.zeros((channels, stride)), np.zeros((channels, stride))
    sums, mass, anchor, step, gains = rows[0], rows[1], rows[2], rows[3], rows[4]
    moments = Moments(products, sums, mass, anchor, step, gains, matrix, steps, standardize, work)
    # Sums of up to 3·steps terms, as a share of λ; then the rounding of both axes to float32.
    error = 2.0**-50 * steps * _CANCELLATION * channels
    least = max(cosine - 4 * _POWERS * error - 1e-5, 0.0)
    kept = np.zeros(len(kinds), np.bool_)
    _flag_windows(excerpt.values, kinds, axis, least, moments, kept)
    return kept


class ErosWindowFilter(WindowFilter):
    stages = ("first_axis",)

    def __init__(self, bound_measure: BoundMeasure[Any], pattern: Packed, weight: float) -> None:
        super().__init__(bound_measure, pattern)
        self._weight = weight  # of the first component

    @property
    def seconds(self) -> float:
        channels = self.bound_measure.channels
        return 1e-6 + 4e-9 * channels * (self.steps + channels * min(self.steps, channels))

    def bounds(
        self, excerpt: Prepared, kinds: Array, limit: float, reach: int, runner: Runner
    ) -> Bounds:
        axes, most = self.features.axes(0), 2 * self._weight
        kept = kinds == DISTINCT
        if len(axes) and limit * limit < most:  # else the first axis alone cannot exceed the limit
            standardize = self.bound_measure.preparation.normalize == STANDARDIZED
            axis, cosine = axes[0].astype(np.float64), 1 - limit * limit / most
            kept = flag_aligned(excerpt, kinds, self.steps, standardize, axis, cosine)
        return unbounded(kept, len(self.stages))
