"""Gram-Schmidt, on one thread."""

import numpy as np

from mtsindex.kernels.instructions import load_first
from mtsindex.kernels.jit import inlined, kernel
from mtsindex.kernels.packed import Array
from mtsindex.kernels.simd import WIDTH, multiply_add, total, zeros


@inlined
def _dot(left: Array, right: Array) -> float:
    products = zeros(left, WIDTH)
    for at in range(0, len(left), WIDTH):
        run = load_first(left, at, len(left) - at, WIDTH)
        products = multiply_add(run, load_first(right, at, len(left) - at, WIDTH), products)
    return total(products)  # type: ignore[no-any-return]


@inlined
def _project_out(rows: Array, at: int) -> float:
    """Take the earlier rows out of a row, and return the squared length that is left."""
    row = rows[at]
    for earlier in range(at):
        other = rows[earlier]
        share = _dot(row, other)
        for entry in range(len(row)):
            row[entry] -= share * other[entry]
    return _dot(row, row)


@kernel
def orthonormalize(rows: Array) -> None:
    """In place and in order. A row that depends on the earlier ones becomes zeros.

    A row that shrinks much has lost digits, and is projected again: twice is enough (Kahan).
    """
    for at in range(len(rows)):
        row, scale = rows[at], 0.0
        before = _dot(row, row)
        for _ in range(2):
            after = _project_out(rows, at)
            if after > before / 4:
                scale = 1 / np.sqrt(after)
                break
            before = after
        for entry in range(len(row)):
            row[entry] *= scale
