"""Float32 DTW of many queries against one block of items that is already laid out in lanes."""

import numpy as np

from mtsindex.kernels.jit import helper, kernel
from mtsindex.kernels.packed import Array
from mtsindex.kernels.simd import WIDTH, bits, load, maximum, minimum, select, splat, store, zeros
from mtsindex.kernels.warp import _ABOVE, _BELOW, _CHECK_EVERY, _STEPS, Lanes, _aligned, _sweep
from mtsindex.kernels.window import Window, diagonals, fill_intervals

LANES = 2 * WIDTH


@helper
def _warp_laid_out(lanes: Lanes, query: Array, window: Window, limit: float) -> None:
    """Give up once every lane is past both `limit` and its own entry of `lanes.bounds`."""
    row, first, last, (columns, channels) = lanes.row, lanes.first, lanes.last, query.shape
    shortest, longest = lanes.lengths[0], lanes.lengths[-1]
    for lane in range(LANES):
        below, above = diagonals(window, lanes.lengths[lane], columns)
        lanes.table[_BELOW, lane], lanes.table[_ABOVE, lane] = below, above
    fill_intervals(window, shortest, longest, columns, first, last)
    limits, steps = maximum(load(lanes.bounds, 0, LANES), limit), load(lanes.table, 0, LANES)
    squares = infinity = splat(np.inf, limits)
    start = cells = 0
    store(row, 0, zeros(row, LANES))
    for step in range(longest):
        for cell in range(cells + 1, last[step] - start + 2):
            store(row, cell * LANES, infinity)
        _sweep(lanes, step, step * channels * LANES, first[step] - start, query, shortest < longest)
        store(row, 0, infinity)
        start, cells = first[step], last[step] - first[step] + 1
        if step + 1 >= shortest:
            ending = select(steps > step + 1, np.inf, load(row, cells * LANES, LANES))
            squares = select(steps > step, ending, squares)
        if step % _CHECK_EVERY == 0:
            least = infinity
            for cell in range(1, cells + 1):
                least = minimum(load(row, cell * LANES, LANES), least)
            if not bits(least <= limits):
                break
    store(lanes.squares, 0, squares)


@kernel
def warp_block(
    values: Array, offsets: Array, limits: Array, block: Array, queries: Array, window: Window
) -> Array:
    """Squared distances as (query, lane). One past both series' `limits` may be infinite.

    Series i is `values[offsets[i]:offsets[i + 1]]`. `block` has LANES series, by rising length.
    """
    lengths, channels = offsets[block + 1] - offsets[block], values.shape[1]
    widest = np.max(offsets[queries + 1] - offsets[queries])
    lanes = Lanes(
        block,
        lengths,
        limits[block],
        np.empty(LANES, np.float32),
        np.zeros((3, LANES), np.float32),
        _aligned(lengths[-1] * channels * LANES, values),
        _aligned((2 * widest + 2) * LANES, values),
        np.empty(lengths[-1], np.int64),
        np.empty(lengths[-1], np.int64),
    )
    for lane in range(LANES):
        lanes.table[_STEPS, lane] = lengths[lane]
        for step in range(lengths[-1]):
            source = offsets[block[lane]] + min(step, lengths[lane] - 1)
            for channel in range(channels):
                lanes.tile[(step * channels + channel) * LANES + lane] = values[source, channel]
    squares = np.empty((len(queries), LANES), np.float32)
    for at, query in enumerate(queries):
        _warp_laid_out(lanes, values[offsets[query] : offsets[query + 1]], window, limits[query])
        for lane in range(LANES):
            squares[at, lane] = lanes.squares[lane]
    return squares
