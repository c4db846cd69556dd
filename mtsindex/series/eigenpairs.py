"""The eigenpairs of each series' covariance, up to its rank, for `add` and eigen_base.py."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mtsindex.runtime.arrays import Array, offsets_of
from mtsindex.runtime.compiler import allocating, helper, inlined, kernel
from mtsindex.runtime.instructions import load_first, store_first
from mtsindex.runtime.simd import (
    DOUBLES,
    absolute,
    convert,
    largest,
    load,
    maximum,
    peek,
    store,
    zeros,
)
from mtsindex.series.eigensolver import GRAM_STEPS, NO_VARIANCE, gram, mix_steps, solve_symmetric
from mtsindex.series.large_eigensolver import gram_eigenpairs
from mtsindex.series.packed import Packed
from mtsindex.series.prepare import (
    AS_GIVEN,
    CENTERED,
    Preparation,
    as_given,
    normalize,
    prepare_one,
    steps_of,
)

RANK_TOLERANCE = 1e-12  # an eigenvalue below this share of the largest counts as 0
_SIGN_TOLERANCE = 1e-6
_NARROW = 24  # up to this many channels, the covariance itself is always cheap
_WIDE = 512  # with more channels, a series may go to large_eigensolver.py
_MOST_WORK = 768**3  # of one kernel call, which then takes about a quarter of a second


class Eigenpairs(NamedTuple):
    """Series i has the components `offsets[i]:offsets[i + 1]`, by falling eigenvalue.

    Component j is `values[j]` (float64) and `vectors[j * channels:(j + 1) * channels]` (float32).
    """

    values: Array
    vectors: Array
    offsets: Array
    channels: int

    def axes(self, row: int) -> Array:
        """One series' eigenvectors, as (rank, channel)."""
        return self.vectors.reshape(-1, self.channels)[self.offsets[row] : self.offsets[row + 1]]

    def take(self, rows: Array) -> "Eigenpairs":
        sizes = self.offsets[rows + 1] - self.offsets[rows]
        offsets = offsets_of(sizes)
        components = np.arange(offsets[-1]) + np.repeat(self.offsets[rows] - offsets[:-1], sizes)
        axes = self.vectors.reshape(-1, self.channels).take(components, axis=0)
        values, vectors = self.values[components], axes.ravel()
        return Eigenpairs(values, vectors, offsets, self.channels)


@inlined
def _divide(values: Array, divisor: float) -> None:
    for at in range(0, len(values), DOUBLES):
        run = load_first(values, at, len(values) - at, DOUBLES)
        store_first(values, at, len(values) - at, run / divisor)


@helper
def _keep_top(
    one: Array, centered: bool, variances: Array, axes: Array, values: Array, vectors: Array
) -> int:
    """Copy out the non-null components of the series `one`, largest first, and return how many.

    A vector's sign is fixed: its first entry of about the largest magnitude is positive.
    """
    channels, most = one.shape[1], min(one.shape[1], len(one) - centered)
    _divide(variances, max(len(one) - centered, 1))
    for rank in range(most):
        best, variance = 0, peek(variances, 0)
        for other in range(1, len(variances)):
            if peek(variances, other) > variance:
                best, variance = other, peek(variances, other)
        if not variance > (RANK_TOLERANCE * peek(values, 0) if rank else NO_VARIANCE):
            return rank
        values[rank], variances[best] = variance, -1.0
        start, peaks = best * axes.shape[1], zeros(axes, DOUBLES)
        for at in range(0, channels, DOUBLES):
            peaks = maximum(absolute(load_first(axes, start + at, channels - at, DOUBLES)), peaks)
        leading, near_peak = start, largest(peaks) - _SIGN_TOLERANCE
        while abs(peek(axes, leading)) < near_peak:
            leading += 1
        sign = np.copysign(1.0, peek(axes, leading))
        for at in range(0, channels, DOUBLES):
            run = load_first(axes, start + at, channels - at, DOUBLES) * sign
            store_first(vectors, rank * channels + at, channels - at, convert(run, np.float32))
    return most


@inlined
def _scale(padded_rows: Array, factor: float) -> None:
    for at in range(0, padded_rows.size, DOUBLES):
        store(padded_rows, at, load(padded_rows, at, DOUBLES) * factor)


@allocating
def _gram_eigenpairs(values: Array) -> tuple[Array, Array]:
    """The unsorted eigenvalues of valuesᵀ·values, and its eigenvectors as padded rows."""
    size = values.shape[1]
    stride = -(-size // DOUBLES) * DOUBLES
    memory = np.zeros((2 * stride + 4 + min(len(values), GRAM_STEPS), stride))
    matrix, axes, work = memory[:stride], memory[stride : 2 * stride], memory[2 * stride :]
    gram(values, work[4:], matrix)
    peak = NO_VARIANCE
    for at in range(size):
        peak = max(peak, matrix[at, at])
    _scale(matrix, 1 / peak)
    solve_symmetric(matrix, size, axes, work)
    _scale(work[:1], peak)
    return work[0, :size], axes


@allocating
def _wide_eigenpairs(values: Array) -> tuple[Array, Array]:
    """The same for fewer steps than channels: if u is an eigenvector of A·Aᵀ, Aᵀ·u is one here."""
    steps, channels = values.shape
    transposed, axes = np.empty((channels, steps)), np.zeros((steps, channels))
    for step in range(steps):
        for channel in range(channels):
            transposed[channel, step] = values[step, channel]
    squares, mixtures = _gram_eigenpairs(transposed)
    mix_steps(values, mixtures, axes)
    return squares, axes


@allocating
def _prepared(series: Packed, row: int, options: Any, centered: bool) -> Array:
    one = (
        as_given(series, row)
        if options is None
        else prepare_one(series, row, Preparation(*options))
    )
    if centered:
        normalize(one, one.shape[1], CENTERED)
    return one


@kernel
def _decompose(
    packed: Any, rows: Array, options: Any, channels: int, length: int, centered: bool
) -> tuple[Array, Array, Array]:
    """`options` is None for narrow series that need no preparation, which spares much compiling."""
    series, room = Packed(*packed), 0
    for at in range(len(rows)):
        room += min(channels, length or steps_of(series, peek(rows, at)))
    offsets, first = np.empty(len(rows) + 1, np.int64), 0
    values, vectors = np.empty(room), np.empty(room * channels, np.float32)
    for at in range(len(rows)):
        one = _prepared(series, peek(rows, at), options, centered)
        if options is not None and channels > max(len(one), _NARROW):
            squares, axes = _wide_eigenpairs(one)
        else:
            squares, axes = _gram_eigenpairs(one)
        offsets[at] = first
        first += _keep_top(
            one, centered, squares, axes, values[first:], vectors[first * channels :]
        )
    offsets[len(rows)] = first
    return values[:first], vectors[: first * channels], offsets


@kernel
def _prepare_large(series: Packed, row: int, preparation: Preparation, centered: bool) -> Array:
    return _prepared(series, row, preparation[:], centered)


@kernel
def _finish_large(one: Array, centered: bool, squares: Array, axes: Array) -> tuple[Array, Array]:
    values, vectors = np.empty(len(squares)), np.empty(len(squares) * one.shape[1], np.float32)
    rank = _keep_top(one, centered, squares, axes, values, vectors)
    return values[:rank], vectors[: rank * one.shape[1]]


def _decompose_wide(
    series: Packed, row: int, preparation: Preparation, centered: bool
) -> Eigenpairs:
    """One series of more than _WIDE channels."""
    steps = preparation.length or len(series.series(row))
    channels = len(preparation.channels) or series.channels
    if steps * channels * min(steps, channels) <= _MOST_WORK:
        arrays = _decompose(series[:], np.array([row]), preparation[:], channels, steps, centered)
        return Eigenpairs(*arrays, channels)
    one = _prepare_large(series, row, preparation, centered)
    values, vectors = _finish_large(one, centered, *gram_eigenpairs(one))
    return Eigenpairs(values, vectors, offsets_of([len(values)]), one.shape[1])


def decompose(
    series: Packed, rows: Array, preparation: Preparation, centered: bool = True
) -> Eigenpairs:
    """The eigenpairs of the prepared series at `rows`; of AᵀA / steps unless `centered`."""
    chosen, scale, length, how = preparation
    channels = len(chosen) or series.channels
    if channels > _WIDE and len(rows):
        return join([_decompose_wide(series, row, preparation, centered) for row in rows.tolist()])
    plain = not (len(chosen) or len(scale) or length or how != AS_GIVEN or channels > _NARROW)
    options = None if plain else preparation[:]
    return Eigenpairs(*_decompose(series[:], rows, options, channels, length, centered), channels)


def join(parts: Sequence[Eigenpairs]) -> Eigenpairs:
    return Eigenpairs(
        np.concatenate([part.values for part in parts]),
        np.concatenate([part.vectors for part in parts]),
        offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
        parts[0].channels,
    )
