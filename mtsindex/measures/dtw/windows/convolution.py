"""Circular cross-correlation of LANES series with one pattern, by a float32 FFT, for blocks.py.

The series lie side by side, as (step, lane), so no butterfly moves a value between lanes. The first
WIDTH lanes are taken as real parts and the others as imaginary parts, which a real pattern keeps
apart. The first transform leaves its result in bit-reversed order, and the second takes it so.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from mtsindex.measures.dtw.recurrence import LANES
from mtsindex.runtime.arrays import Array, frozen
from mtsindex.runtime.compiler import helper, inlined
from mtsindex.runtime.simd import WIDTH, load, multiply_add, peek, register_width, store

SIZES = 128, 256, 512, 1024, 2048


@lru_cache(len(SIZES))
def _tables(size: int) -> tuple[Array, Array]:
    """The roots of unity, and the bit-reversed order."""
    order = np.arange(size).reshape([2] * (size.bit_length() - 1)).T.ravel()
    roots = np.exp(-2j * np.pi / size * np.arange(size)).astype(np.complex64)
    return frozen(roots.view(np.float32)), frozen(order)


def transformed(patterns: Array, size: int) -> tuple[Array, Array]:
    """The roots and each row's spectrum for `correlate`, as pairs of real and imaginary parts."""
    roots, order = _tables(size)
    spectra = np.fft.fft(patterns, size, norm="forward").conj().take(order, axis=1)
    return roots, spectra.astype(np.complex64).view(np.float32)


@inlined
def _get(work: Array, step: int, lane: int) -> Any:
    """One register of real parts and one of imaginary parts; a butterfly has no room for more."""
    at, width = step * LANES + lane, register_width(work, 1)
    return load(work, at, width), load(work, at + WIDTH, width)


@inlined
def _put(work: Array, step: int, lane: int, value: Any) -> None:
    store(work, step * LANES + lane, value[0])
    store(work, step * LANES + lane + WIDTH, value[1])


@inlined
def _times(value: Any, factors: Array, at: int) -> Any:
    (x, y), real, imaginary = value, peek(factors, 2 * at), peek(factors, 2 * at + 1)
    return multiply_add(x, real, y * -imaginary), multiply_add(x, imaginary, y * real)


@inlined
def _two_point(a: Any, b: Any) -> Any:
    return (a[0] + b[0], a[1] + b[1]), (a[0] - b[0], a[1] - b[1])


@inlined
def _four_point(a: Any, b: Any, c: Any, d: Any) -> Any:
    (a, c), (b, d) = _two_point(a, c), _two_point(b, d)
    (a, b), (c, d) = _two_point(a, b), ((c[0] + d[1], c[1] - d[0]), (c[0] - d[1], c[1] + d[0]))
    return a, c, b, d


@inlined
def _pass(
    source: Array, work: Array, first: int, stop: int, gap: int, roots: Array, is_first: bool
) -> None:
    """Butterflies on steps `gap` apart. The first transform decimates in frequency."""
    stride = len(roots) // 8 // gap
    for group in range(first, stop, 4 * gap):
        for offset in range(gap):
            at, turn = group + offset, offset * stride
            for lane in range(0, WIDTH, register_width(work, 1)):
                a, b = _get(source, at, lane), _get(source, at + gap, lane)
                c, d = _get(source, at + 2 * gap, lane), _get(source, at + 3 * gap, lane)
                if is_first:
                    a, c, b, d = _four_point(a, b, c, d)
                b, c = _times(b, roots, 2 * turn), _times(c, roots, turn)
                d = _times(d, roots, 3 * turn)
                if not is_first:
                    a, b, c, d = _four_point(a, c, b, d)
                _put(work, at, lane, a)
                _put(work, at + gap, lane, b)
                _put(work, at + 2 * gap, lane, c)
                _put(work, at + 3 * gap, lane, d)


@inlined
def _multiply(work: Array, first: int, stop: int, radix: int, spectrum: Array) -> None:
    """The first transform's last pass, the product, and the second transform's first pass."""
    for at in range(first, stop, radix):
        for lane in range(0, WIDTH, register_width(work, 1)):
            a, b = _get(work, at, lane), _get(work, at + 1, lane)
            if radix == 2:
                a, b = _two_point(a, b)
                a, b = _two_point(_times(a, spectrum, at), _times(b, spectrum, at + 1))
            else:
                a, c, b, d = _four_point(a, b, _get(work, at + 2, lane), _get(work, at + 3, lane))
                a, b = _times(a, spectrum, at), _times(b, spectrum, at + 1)
                c, d = _times(c, spectrum, at + 2), _times(d, spectrum, at + 3)
                a, b, c, d = _four_point(a, c, b, d)
                _put(work, at + 2, lane, c)
                _put(work, at + 3, lane, d)
            _put(work, at, lane, a)
            _put(work, at + 1, lane, b)


@helper
def correlate(series: Array, work: Array, roots: Array, spectrum: Array) -> None:
    """The product with the window at step i goes to step -i of `work`, modulo the size."""
    size = len(roots) // 2
    quarter = size // 4
    _pass(series, work, 0, size, quarter, roots, True)
    for first in range(0, size, quarter):  # a quarter stays in the nearest cache
        gap = quarter // 4
        while gap > 1:
            _pass(work, work, first, first + quarter, gap, roots, True)
            gap //= 4
        gap = 4 if gap else 2
        _multiply(work, first, first + quarter, gap, spectrum)
        while gap < quarter:
            _pass(work, work, first, first + quarter, gap, roots, False)
            gap *= 4
    _pass(work, work, 0, size, quarter, roots, False)
