"""Eigenpairs of small symmetric matrices: Householder reduction, then shifted QR steps.

At a few tens of channels LAPACK spends most of its time on set-up, and a query's decomposition
would cost more than its search. And its result depends on the host's BLAS threads, which could put
an item at a distance from itself. Rows are padded with zeros to a multiple of DOUBLES.
"""

from typing import Any

import numpy as np

from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, inlined
from mtsindex.runtime.instructions import load_first
from mtsindex.runtime.simd import DOUBLES, load, multiply_add, peek, store, total, zeros

NO_VARIANCE = 1e-280  # below this, float64 cannot hold the smaller eigenvalues
GRAM_STEPS = 64  # copied to scratch at a time
_EPSILON = 2.0**-53
_NEGLIGIBLE = 1e-30  # an off-diagonal entry this small counts as 0; the largest entry is about 1
_UNDERFLOW = 1e-200  # a smaller squared norm could underflow, so its rotation is skipped
_BAND_ROWS = 24  # that are read side by side; a processor prefetches only about 32 streams


@inlined
def gram_tile(rows: Array, count: int, top: int, left: int) -> Any:
    """Four rows of rowsᵀ·rows from `top`, one vector wide, over the first `count` padded rows."""
    a = b = c = d = zeros(rows, DOUBLES)
    for at in range(0, count * rows.shape[1], rows.shape[1]):
        run = load(rows, at + left, DOUBLES)
        a = multiply_add(run, peek(rows, at + top), a)
        b = multiply_add(run, peek(rows, at + top + 1), b)
        c = multiply_add(run, peek(rows, at + top + 2), c)
        d = multiply_add(run, peek(rows, at + top + 3), d)
    return a, b, c, d


@helper
def gram(values: Array, scratch: Array, matrix: Array) -> None:
    """Add valuesᵀ·values to the padded `matrix`. `scratch` is zeroed, and as wide."""
    steps, channels = values.shape
    stride = matrix.shape[1]
    for first in range(0, steps, len(scratch)):
        count = min(len(scratch), steps - first)
        for step in range(count):
            for channel in range(0, channels, DOUBLES):
                at = (first + step) * channels + channel
                run = load_first(values, at, channels - channel, DOUBLES)
                store(scratch, step * stride + channel, run)
        for row in range(0, channels, 4):
            for column in range(row // DOUBLES * DOUBLES, stride, DOUBLES):
                at = row * stride + column
                for part in gram_tile(scratch, count, row, column):
                    store(matrix, at, load(matrix, at, DOUBLES) + part)
                    at += stride
    for row in range(DOUBLES, channels):
        for column in range(row // DOUBLES * DOUBLES):
            matrix[row, column] = peek(matrix, column * stride + row)


@inlined
def _combine_rows(
    matrix: Array, normal: Array, first: int, size: int, column: int, result: Any
) -> Any:
    """`result` plus one vector of normalᵀ·matrix, where `normal` is the Householder vector."""
    for row in range(first, size):
        run = load(matrix, row * matrix.shape[1] + column, DOUBLES)
        result = multiply_add(run, peek(normal, row), result)
    return result


@inlined
def tridiagonalize(matrix: Array, size: int, first: int, stop: int, work: Array) -> None:
    """Reduce the rows `first:stop`, into the diagonal in work[0] and the off-diagonal in work[1].

    Row k is left with its reflection: the gain on the diagonal, then the Householder vector.
    """
    stride = matrix.shape[1]
    diagonal, offdiag, normal, update = work[0], work[1], work[2], work[3]
    for k in range(first, stop):
        diagonal[k], matrix[k, k] = matrix[k, k], 0
        if k + 1 == size:
            break
        head, rest = matrix[k, k + 1], 0.0
        normal[k] = 0
        for column in range(k + 2, size):
            normal[column] = matrix[k, column]
            rest += normal[column] * normal[column]
        offdiag[k] = head
        if rest < _NEGLIGIBLE * _NEGLIGIBLE:
            continue
        offdiag[k] = -np.copysign(np.sqrt(head * head + rest), head)
        normal[k + 1] = head - offdiag[k]
        gain = 2 / (normal[k + 1] * normal[k + 1] + rest)
        matrix[k, k], matrix[k, k + 1] = gain, normal[k + 1]
        start = (k + 1) // DOUBLES * DOUBLES
        overlap = zeros(matrix, DOUBLES)
        for top in range(k + 1, size, _BAND_ROWS):
            bottom = min(top + _BAND_ROWS, size)
            for column in range(start, stride, DOUBLES):
                image = load(update, column, DOUBLES) if top > k + 1 else zeros(matrix, DOUBLES)
                image = _combine_rows(matrix, normal, top, bottom, column, image)
                if bottom == size:
                    image = image * gain
                    overlap = multiply_add(image, load(normal, column, DOUBLES), overlap)
                store(update, column, image)
        correction = total(overlap) * gain / 2
        for column in range(start, stride, DOUBLES):
            run = load(update, column, DOUBLES) - load(normal, column, DOUBLES) * correction
            store(update, column, run)
        for top in range(k + 1, size, _BAND_ROWS):
            for column in range(start, stride, DOUBLES):
                normals, updates = load(normal, column, DOUBLES), load(update, column, DOUBLES)
                for row in range(top, min(top + _BAND_ROWS, size)):
                    at = row * stride + column
                    run = multiply_add(updates, -peek(normal, row), load(matrix, at, DOUBLES))
                    store(matrix, at, multiply_add(normals, -peek(update, row), run))


@inlined
def reflect(matrix: Array, size: int, axes: Array) -> None:
    """Apply the reflections that `tridiagonalize` left. `axes` may hold only some columns."""
    stride = axes.shape[1]
    for k in range(size - 1):
        normal, gain = matrix[k], matrix[k, k]
        for column in range(0, stride if gain else 0, DOUBLES):
            image = _combine_rows(axes, normal, k + 1, size, column, zeros(axes, DOUBLES)) * -gain
            for row in range(k + 1, size):
                at = row * stride + column
                store(axes, at, multiply_add(image, peek(normal, row), load(axes, at, DOUBLES)))


@inlined
def _qr_step(diagonal: Array, offdiag: Array, first: int, last: int, axes: Array) -> None:
    """One implicit step with Wilkinson's shift on the unreduced rows first..last."""
    stride = axes.shape[1]
    half, corner = (diagonal[last - 1] - diagonal[last]) / 2, offdiag[last - 1]
    shift = corner * corner / (half + np.copysign(np.sqrt(half * half + corner * corner), half))
    x, bulge = diagonal[first] - diagonal[last] + shift, offdiag[first]
    upper, link, squares = diagonal[first], offdiag[first], x * x + bulge * bulge
    # Each rotation waits for the one before. As written, it waits for a division but no root.
    for k in range(first, last):
        norm = np.sqrt(squares)
        if k > first:
            offdiag[k - 1] = norm
        if squares < _UNDERFLOW:
            x, bulge, squares, norm = 1.0, 0.0, 1.0, 1.0
        inverse, next_diag, next_off = 1 / squares, peek(diagonal, k + 1), peek(offdiag, k + 1)
        cosine, sine = x * norm * inverse, bulge * norm * inverse
        mixed = (next_diag - upper) * bulge + 2 * link * x
        moved, spilled = bulge * mixed * inverse, (bulge * next_off) ** 2 * inverse
        diagonal[k], upper = upper + moved, next_diag - moved
        x, bulge, link = x * mixed * inverse - link, sine * next_off, cosine * next_off
        squares = x * x + spilled
        for at in range(k * stride, (k + 1) * stride, DOUBLES):
            above, below = load(axes, at, DOUBLES), load(axes, at + stride, DOUBLES)
            store(axes, at, multiply_add(above, cosine, below * sine))
            store(axes, at + stride, multiply_add(below, cosine, above * -sine))
    diagonal[last], offdiag[last - 1] = upper, x


@helper
def solve_symmetric(matrix: Array, size: int, axes: Array, work: Array) -> None:
    """Put the eigenvalues in work[0], unsorted, and the eigenvectors in the rows of `axes`.

    `matrix` has a largest entry of about 1 and is destroyed. `axes` and `work` start as zeros.
    """
    for k in range(size):
        axes[k, k] = 1
    tridiagonalize(matrix, size, 0, size, work)
    reflect(matrix, size, axes)
    diagonalize(size, axes, work)


@inlined
def diagonalize(size: int, axes: Array, work: Array) -> None:
    """Turn work[0] into the eigenvalues, and rotate `axes`, which may hold only some columns."""
    diagonal, offdiag = work[0], work[1]
    last = size - 1
    while last > 0:
        first = last
        while first > 0:
            scale = abs(diagonal[first - 1]) + abs(diagonal[first])
            if not abs(offdiag[first - 1]) > _EPSILON * scale + _NEGLIGIBLE:
                break
            first -= 1
        if first == last:
            last -= 1
        else:
            _qr_step(diagonal, offdiag, first, last, axes)


@helper
def mix_steps(values: Array, mixtures: Array, axes: Array) -> None:
    """Put the rows of mixtures·values, scaled to length 1, in the zeroed `axes`."""
    for component in range(len(axes)):
        axis, norm = axes[component], 0.0
        for step in range(len(values)):
            share, row = mixtures[component, step], values[step]
            for channel in range(len(axis)):
                axis[channel] += share * row[channel]
        for entry in axis:
            norm += entry * entry
        norm = np.sqrt(norm)
        for channel in range(len(axis)):
            axis[channel] /= norm
