"""The eigenpairs of each series' covariance, up to its rank, for `add` and eigen_base.py."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mtsindex.runtime.arrays import Array, frozen, offsets_of
from mtsindex.runtime.compiler import allocating, helper, kernel
from mtsindex.runtime.instructions import read_only
from mtsindex.runtime.simd import DOUBLES
from mtsindex.series.eigensolver import gram, solve_symmetric
from mtsindex.series.packed import Packed
from mtsindex.series.prepare import CENTERED, Preparation, normalize, prepare_one, steps_of

RANK_TOLERANCE = 1e-12  # an eigenvalue below this share of the largest counts as 0
_NO_VARIANCE = 1e-280  # below this, float64 cannot hold the smaller eigenvalues
_SIGN_TOLERANCE = 1e-6
_GRAM_STEPS = 64  # copied to scratch at a time
_NARROW = 24  # up to this many channels, the covariance itself is always cheap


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
        values, vectors = frozen(self.values[components]), frozen(axes.ravel())
        return Eigenpairs(values, vectors, offsets, self.channels)


@helper
def _keep_top(
    variances: Array, axes: Array, channels: int, most: int, values: Array, vectors: Array
) -> int:
    """Copy out up to `most` non-null components, largest first, and return how many.

    A vector's sign is fixed: its first entry of about the largest magnitude is positive.
    """
    for rank in range(most):
        largest = 0
        for other in range(len(variances)):
            if variances[other] > variances[largest]:
                largest = other
        if not variances[largest] > (RANK_TOLERANCE * values[0] if rank else _NO_VARIANCE):
            return rank
        values[rank], variances[largest] = variances[largest], -1.0
        axis, peak, leading = axes[largest], 0.0, 0
        for channel in range(channels):
            peak = max(peak, abs(axis[channel]))
        while abs(axis[leading]) < peak - _SIGN_TOLERANCE:
            leading += 1
        sign = np.copysign(1.0, axis[leading])
        for channel in range(channels):
            vectors[rank * channels + channel] = sign * axis[channel]
    return most


@allocating
def _gram_eigenpairs(values: Array) -> tuple[Array, Array]:
    """The unsorted eigenvalues of valuesᵀ·values, and its eigenvectors as padded rows."""
    size = values.shape[1]
    stride = -(-size // DOUBLES) * DOUBLES
    memory = np.zeros((2 * stride + 4 + min(len(values), _GRAM_STEPS), stride))
    matrix, axes, work = memory[:stride], memory[stride : 2 * stride], memory[2 * stride :]
    gram(values, work[4:], matrix)
    peak = _NO_VARIANCE
    for at in range(size):
        peak = max(peak, matrix[at, at])
    for place in range(matrix.size):
        matrix.flat[place] *= 1 / peak
    solve_symmetric(matrix, size, axes, work)
    for at in range(size):
        work[0, at] *= peak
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
    for component in range(steps):
        axis, norm = axes[component], 0.0
        for step in range(steps):
            share, row = mixtures[component, step], values[step]
            for channel in range(channels):
                axis[channel] += share * row[channel]
        for entry in axis:
            norm += entry * entry
        norm = np.sqrt(norm)
        for channel in range(channels):
            axis[channel] /= norm
    return squares, axes


@kernel
def _decompose(
    packed: Any, rows: Array, options: Any, centered: bool, wide: bool | None
) -> tuple[Array, Array, Array, int]:
    series, preparation = Packed(*packed), Preparation(*options)
    channels, room = len(preparation.channels) or series.channels, 0
    for row in rows:
        room += min(channels, preparation.length or steps_of(series, row))
    offsets = np.zeros(len(rows) + 1, np.int64)
    values, vectors = np.empty(room), np.empty(room * channels, np.float32)
    for at in range(len(rows)):
        one = prepare_one(series, rows[at], preparation)
        if centered:
            normalize(one.reshape(-1), channels, CENTERED)
        if wide is not None and channels > len(one):  # None spares compiling this branch
            squares, axes = _wide_eigenpairs(one)
        else:
            squares, axes = _gram_eigenpairs(one)
        for component in range(len(squares) if centered else 0):
            squares[component] /= max(len(one) - 1, 1)
        most, first = min(channels, len(one) - centered), offsets[at]
        rank = _keep_top(squares, axes, channels, most, values[first:], vectors[first * channels :])
        offsets[at + 1] = first + rank
    values, vectors = values[: offsets[-1]], vectors[: offsets[-1] * channels]
    return read_only(values), read_only(vectors), read_only(offsets), channels


def decompose(
    series: Packed, rows: Array, preparation: Preparation, centered: bool = True
) -> Eigenpairs:
    """The eigenpairs of the prepared series at `rows`; of AᵀA itself unless `centered`."""
    wide = (len(preparation.channels) or series.channels) > _NARROW or None
    return Eigenpairs(*_decompose(series[:], rows, preparation[:], centered, wide))


def join(parts: Sequence[Eigenpairs]) -> Eigenpairs:
    return Eigenpairs(
        frozen(np.concatenate([part.values for part in parts])),
        frozen(np.concatenate([part.vectors for part in parts])),
        offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
        parts[0].channels,
    )
