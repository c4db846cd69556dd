"""Each series' SVD result: the eigenvalues and eigenvectors of its covariance, up to its rank."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mtsindex.kernels.eigen import LANES, eigenpairs, gram
from mtsindex.kernels.instructions import read_only
from mtsindex.kernels.jit import helper, kernel
from mtsindex.kernels.packed import Array, Packed, frozen, offsets_of
from mtsindex.kernels.prepare import Preparation, center, prepare, prepare_one

RANK_TOLERANCE = 1e-12
_NO_VARIANCE = 1e-280  # below this, float64 cannot hold the smaller eigenvalues
_SIGN_TOLERANCE = 1e-6
_LAPACK_CHANNELS = 128  # from here on, LAPACK's blocked routines are the faster


class Spectra(NamedTuple):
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


@helper
def _keep(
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
        axis, peak, leader = axes[largest], 0.0, 0
        for channel in range(channels):
            peak = max(peak, abs(axis[channel]))
        while abs(axis[leader]) < peak - _SIGN_TOLERANCE:
            leader += 1
        sign = np.copysign(1.0, axis[leader])
        for channel in range(channels):
            vectors[rank * channels + channel] = sign * axis[channel]
    return most


@kernel
def _decompose(
    series: Packed, rows: Array, preparation: Preparation, centered: bool
) -> tuple[Array, Array, Array, int]:
    channels = len(preparation.channels) or series.channels
    stride = -(-channels // LANES) * LANES
    offsets = np.zeros(len(rows) + 1, np.int64)
    values = np.empty(len(rows) * channels)
    vectors = np.empty(len(rows) * channels * channels, np.float32)
    block = np.zeros((64, stride))
    for at in range(len(rows)):
        one = prepare_one(series, rows[at], preparation)
        if centered:
            center(one)
        square = np.zeros((2 * stride + 4, stride))
        matrix, axes, work = square[:stride], square[stride : 2 * stride], square[2 * stride :]
        gram(one, block, matrix)
        peak = _NO_VARIANCE
        for channel in range(channels):
            peak = max(peak, matrix[channel, channel])
        for place in range(matrix.size):
            matrix.flat[place] *= 1 / peak
        eigenpairs(matrix, channels, axes, work)
        for channel in range(channels):
            work[0, channel] *= peak / max(len(one) - 1, 1) if centered else peak
        most, first = min(channels, len(one) - centered), offsets[at]
        rank = _keep(work[0], axes, channels, most, values[first:], vectors[first * channels :])
        offsets[at + 1] = first + rank
    used = offsets[-1]
    return (
        read_only(values[:used]),
        read_only(vectors[: used * channels]),
        read_only(offsets),
        channels,
    )


@kernel
def _center(values: Array) -> None:
    center(values)


@kernel
def _kept(variances: Array, axes: Array, most: int) -> tuple[Array, Array]:
    channels = axes.shape[1]
    values, vectors = np.empty(most), np.empty(most * channels, np.float32)
    rank = _keep(variances, axes, channels, most, values, vectors)
    return values[:rank], vectors[: rank * channels]


def _decompose_wide(series: Packed, row: int, preparation: Preparation, centered: bool) -> Spectra:
    pool, offsets, channels = prepare(series, np.array([row], np.int64), preparation)
    one = pool[: offsets[1]].reshape(-1, channels).copy()
    if centered:
        _center(one)
    if len(one) < channels:
        _, roots, axes = np.linalg.svd(one, full_matrices=False)
        squares = roots * roots
    else:
        squares, columns = np.linalg.eigh(one.T @ one)
        axes = columns.T
    variances = squares / max(len(one) - 1, 1) if centered else squares
    most = min(channels, len(one) - centered)
    values, vectors = _kept(variances, np.ascontiguousarray(axes), most)
    return Spectra(values, vectors, offsets_of([len(values)]), channels)


def decompose(
    series: Packed, rows: Array, preparation: Preparation, centered: bool = True
) -> Spectra:
    """The spectra of the prepared series at `rows`; of AᵀA itself unless `centered`."""
    if (len(preparation.channels) or series.channels) < _LAPACK_CHANNELS or not len(rows):
        return Spectra(*_decompose(series, rows, preparation, centered))
    return join([_decompose_wide(series, row, preparation, centered) for row in rows])


def join(parts: Sequence[Spectra]) -> Spectra:
    return Spectra(
        frozen(np.concatenate([part.values for part in parts])),
        frozen(np.concatenate([part.vectors for part in parts])),
        offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
        parts[0].channels,
    )
