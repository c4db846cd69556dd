"""Standardised Euclidean distances of all of a long excerpt's windows in float32, for filter.py.

The excerpt is cut into overlapping blocks, one to a lane. convolution.py gives each window's
product with the pattern, and its variance comes from sums about a pivot, as in rolling.py. With the
window z and the pattern q of norm 1, a channel adds ‖z‖² + ‖q‖² - 2⟨z, q⟩. Unlike correlation.py,
this stays tight on rough series, and when no match is close.

A product errs by under 12 · log₂ size roundings of the block's norm (Percival 2003, Theorem 5.1),
and a variance by under 3 · (steps + 3) roundings of the squares about the pivot. Where a window is
flat or out of float32's range, the error is NaN or large, and the channel adds 0.
"""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.measures.dtw.recurrence import LANES
from mtsindex.measures.dtw.windows import convolution
from mtsindex.measures.overlaps import Candidates
from mtsindex.measures.windows import DISTINCT
from mtsindex.runtime.alignment import aligned
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, inlined, kernel
from mtsindex.runtime.instructions import lowest_bit, prefetch, transpose
from mtsindex.runtime.simd import (
    WIDTH,
    absolute,
    bits,
    convert,
    load,
    maximum,
    minimum,
    multiply_add,
    peek,
    root,
    select,
    splat,
    store,
    zeros,
)

_MOST_OVERLAP = 3 / 8  # of a block; at 1 / 2, a block twice as long was quicker
_ROUNDING = 2.0**-24
_UNDERFLOW = 1e-17  # a window whose norm is near this has lost digits in its squares


class Spectra(NamedTuple):
    """A pattern whose channels have norm 1, or 0 if they are flat."""

    roots: Array
    spectra: Array  # (channel, frequency)
    wholes: Array  # (channel,): ‖z‖² + ‖q‖²
    steps: int


class _Work(NamedTuple):
    """The last axis of each array is the lane. The first two are of the excerpt's type."""

    moved: Array  # (step, channel): WIDTH steps
    anchors: Array  # (channel, first value | largest offset from it)
    origins: Array  # where each block begins in the excerpt
    blocks: Array  # (channel, step), less the first value
    energies: Array  # (channel, 2): their sums of squares, twice over
    products: Array  # (step,)
    behind: Array  # (window, sum | squares) of the steps up to the pivot
    squares: Array  # (window,): lower bounds, over the channels so far
    slack: Array  # how far a block's true squares may be above those


def block_size(steps: int) -> int:
    """0 if the pattern is too long."""
    return next((size for size in convolution.SIZES if steps <= _MOST_OVERLAP * size), 0)


def batch_windows(steps: int, size: int) -> int:
    return LANES * (size - steps + 1)


def spectra_of(prepared: Array, size: int) -> Spectra:
    steps = len(prepared)
    wholes = (1 + (prepared * prepared).sum(axis=0) / steps).astype(np.float32)
    return Spectra(*convolution.transformed(prepared.T / np.sqrt(steps), size), wholes, steps)


@helper
def _fill_blocks(values: Array, work: _Work, size: int, channels: int) -> None:
    moved, anchors, origins, blocks, energies = work[:5]
    for first in range(0, size, WIDTH):
        for lane in range(0, LANES, WIDTH):
            for at in range(0, WIDTH * channels, WIDTH):
                transpose(values, origins, lane, first * channels + at, moved, at)
        for channel in range(channels):
            own = 2 * channel * LANES
            anchor = load(anchors, own, LANES) if first else load(moved, channel * LANES, LANES)
            peak = load(anchors, own + LANES, LANES) if first else zeros(moved, LANES)
            energy = load(energies, own, LANES) if first else zeros(blocks, LANES)
            for step in range(WIDTH):
                offset = load(moved, (step * channels + channel) * LANES, LANES) - anchor
                value, peak = convert(offset, np.float32), maximum(absolute(offset), peak)
                store(blocks, (channel * size + first + step) * LANES, value)
                energy = multiply_add(value, value, energy)
            store(anchors, own, anchor)
            store(anchors, own + LANES, peak)
            store(energies, own, energy)
            store(energies, own + LANES, energy)


@inlined
def _add_channel(work: _Work, pattern: Spectra, channel: int, values: Array, ahead: int) -> Any:
    """Add to `squares` and `slack`, and fetch `values` from `ahead`. Returns the least squares."""
    size, steps, whole = len(pattern.roots) // 2, pattern.steps, pattern.wholes[channel]
    block, (products, behind, squares, slack) = work.blocks[channel * size * LANES :], work[5:]
    convolution.correlate(block, products, pattern.roots, pattern.spectra[channel])
    at = 2 * channel * LANES  # two blocks share each complex number, and so their errors
    norm = root(load(work.energies, at, LANES) + load(work.energies, at + WIDTH, LANES))
    product_error = multiply_add(norm, 16 * _ROUNDING * np.log2(size), _UNDERFLOW)
    rounding = np.float32(4 * _ROUNDING * (steps + len(pattern.wholes) + 8))
    nothing = worst = zeros(block, LANES)
    is_flat, least = load(work.anchors, at + LANES, LANES) <= 0, splat(np.inf, nothing)
    floor = select(is_flat, max(whole - 1 - rounding, 0), nothing)  # z is 0 in a flat block
    for first in range(0, size - steps + 1, steps):
        pivot = first + steps - 1
        anchor, sums, energy = load(block, pivot * LANES, LANES), nothing, nothing
        for window in range(steps - 1, -1, -1):
            value = load(block, (first + window) * LANES, LANES) - anchor
            sums, energy = sums + value, multiply_add(value, value, energy)
            store(behind, 2 * window * LANES, sums)
            store(behind, 2 * window * LANES + LANES, energy)
        sums = energy = nothing
        for window in range(min(steps, size - steps + 1 - first)):
            value, at = load(block, (pivot + window) * LANES, LANES) - anchor, first + window
            for line in range(0, LANES, WIDTH):
                prefetch(values, ahead + at * LANES + line)
            sums, energy = sums + value, multiply_add(value, value, energy)
            own_sum = sums + load(behind, 2 * window * LANES, LANES)
            own = energy + load(behind, 2 * window * LANES + LANES, LANES)
            gain = 1 / root(multiply_add(own_sum * (-1 / steps), own_sum, own))
            error = multiply_add(own * rounding, gain, product_error) * gain
            product = load(products, (-at & (size - 1)) * LANES, LANES)
            square = maximum(multiply_add(multiply_add(product, gain, error), -2, whole), floor)
            square += load(squares, at * LANES, LANES) if channel else nothing
            store(squares, at * LANES, square)
            least, worst = minimum(square, least), maximum(minimum(error, 1), worst)
    worst = select(is_flat, rounding, worst)
    store(slack, 0, multiply_add(worst, 4, load(slack, 0, LANES) if channel else nothing))
    return least


@helper
def _bound(
    values: Array,
    kinds: Array,
    pattern: Spectra,
    limit: float,
    closest: bool,
    work: _Work,
    out: Any,
) -> int:
    (starts, bounds), size, channels = out, len(pattern.roots) // 2, len(pattern.wholes)
    hop, kept = size - pattern.steps + 1, 0
    for first in range(0, len(kinds), LANES * hop):
        for lane in range(LANES):  # the last blocks are moved back, to end with the excerpt
            work.origins[lane] = min(first + lane * hop, len(kinds) - hop) * channels
        _fill_blocks(values, work, size, channels)
        alive = 0
        for channel in range(channels):
            ahead = first * channels + (channels + channel) * LANES * hop
            alive = bits(_add_channel(work, pattern, channel, values, ahead) <= limit)
            if not alive:
                break
        while alive:
            lane, alive = lowest_bit(alive), alive & (alive - 1)
            origin = work.origins[lane] // channels
            for start in range(first + lane * hop, origin + hop):
                square = peek(work.squares, (start - origin) * LANES + lane)
                if square <= limit and kinds[start] == DISTINCT:
                    high = square + work.slack[lane]
                    starts[kept], bounds[kept, 0], bounds[kept, 1] = start, square, high
                    kept, limit = kept + 1, min(limit, high) if closest else limit
    return kept


@kernel
def _bound_blocks(
    values: Array, kinds: Array, spectra: Any, limit: float, closest: bool, out: Any
) -> int:
    pattern = Spectra(*spectra)
    size, like = len(pattern.roots) // 2, pattern.wholes
    work = _Work(
        aligned(WIDTH * len(like) * LANES, values),
        aligned(2 * len(like) * LANES, values),
        np.empty(LANES, np.int64),
        aligned(size * len(like) * LANES, like),
        aligned(2 * len(like) * LANES, like),
        aligned(size * LANES, like),
        aligned(2 * pattern.steps * LANES, like),
        aligned(size * LANES, like),
        aligned(LANES, like),
    )
    return _bound(values, kinds, pattern, limit, closest, work, out)


def bound_blocks(
    values: Array, kinds: Array, pattern: Spectra, limit: float, closest: bool
) -> Candidates:
    """The windows that may be within `limit`, and with `closest` may beat all the earlier ones.

    `values` are an excerpt's, in float32 or float64, and fill at least one block.
    """
    starts, bounds = np.empty(len(kinds), np.int64), np.empty((len(kinds), 2), np.float32)
    square = limit * limit / pattern.steps
    kept = _bound_blocks(values, kinds, pattern[:], square, closest, (starts, bounds))
    lows, highs = np.sqrt(np.multiply(bounds[:kept].T, pattern.steps, dtype=float, order="C"))
    return Candidates(starts[:kept], lows, highs, np.full(kept, limit))
