"""eigensolver.py for series with hundreds of channels and steps, which eigenpairs.py sends here.

The arithmetic is the same, bit for bit. It runs in short kernel calls, so that Ctrl-C lands between
them, and the eigenvectors are made a *panel* of columns at a time, which stays in the CPU's cache.
"""

import numpy as np

from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import kernel
from mtsindex.runtime.simd import DOUBLES
from mtsindex.series import eigensolver
from mtsindex.series.eigensolver import GRAM_STEPS, NO_VARIANCE

_ENTRIES_A_CALL = 2**27  # that one call reads, which takes about a tenth of a second
_PANEL_COLUMNS = 56  # a panel of 2,048 rows then takes under 1 MiB


@kernel
def _gram(values: Array, scratch: Array, matrix: Array) -> None:
    eigensolver.gram(values, scratch, matrix)


@kernel
def _tridiagonalize(matrix: Array, size: int, first: int, stop: int, work: Array) -> None:
    eigensolver.tridiagonalize(matrix, size, first, stop, work)


@kernel
def _solve_panel(matrix: Array, panel: Array, work: Array) -> None:
    eigensolver.reflect(matrix, len(panel), panel)
    eigensolver.diagonalize(len(panel), panel, work)


@kernel
def _mix_steps(values: Array, mixtures: Array, axes: Array) -> None:
    eigensolver.mix_steps(values, mixtures, axes)


def gram_eigenpairs(values: Array) -> tuple[Array, Array]:
    """The unsorted eigenvalues of valuesᵀ·values, and its eigenvectors as rows."""
    steps, size = values.shape
    if steps < size:  # if u is an eigenvector of A·Aᵀ, Aᵀ·u is one here
        squares, mixtures = gram_eigenpairs(values.T.copy())
        axes, count = np.zeros((steps, size)), max(_ENTRIES_A_CALL // values.size, 1)
        for first in range(0, steps, count):
            _mix_steps(values, mixtures[first:], axes[first : first + count])
        return squares, axes
    # An odd number of vectors, or all rows would compete for the same few cache lines.
    stride = (-(-size // DOUBLES) | 1) * DOUBLES
    matrix, scratch = np.zeros((stride, stride)), np.zeros((GRAM_STEPS, stride))
    for first in range(0, steps, 4 * GRAM_STEPS):
        _gram(values[first : first + 4 * GRAM_STEPS], scratch, matrix)
    peak = max(matrix.diagonal().max(), NO_VARIANCE)
    matrix *= 1 / peak
    reduced, count = np.zeros((4, stride)), max(_ENTRIES_A_CALL // (2 * matrix.size), 1)
    for first in range(0, size, count):
        _tridiagonalize(matrix, size, first, min(first + count, size), reduced)
    panels = []
    for first in range(0, size, _PANEL_COLUMNS):  # each repeats the QR steps, which cost little
        panels.append(np.eye(size, _PANEL_COLUMNS, -first))
        work = reduced.copy()
        _solve_panel(matrix, panels[-1], work)
    return work[0, :size] * peak, np.hstack(panels)
