"""Float32 DTW of many queries against one block of items that is already laid out in lanes."""

import numpy as np

from mtsindex.kernels.jit import helper, kernel
from mtsindex.kernels.packed import Array
from mtsindex.kernels.recurrence import (
    CHECK_EVERY,
    LANES,
    Lanes,
    advance,
    aligned,
    begin,
    row_minimum,
)
from mtsindex.kernels.simd import bits, load, maximum
from mtsindex.kernels.window import Window


@helper
def _warp_laid_out(lanes: Lanes, query: Array, window: Window, limit: float) -> None:
    """Give up once every lane is past both `limit` and its own entry of `lanes.bounds`."""
    columns, channels = query.shape
    lengths, limits = (
        begin(lanes, LANES, window, columns),
        maximum(load(lanes.bounds, 0, LANES), limit),
    )
    for step in range(lengths[1]):
        advance(lanes, step, step * channels * LANES, query, lengths)
        if step % CHECK_EVERY == 0 and not bits(row_minimum(lanes, step) <= limits):
            break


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
        aligned(lengths[-1] * channels * LANES, values),
        aligned((2 * widest + 2) * LANES, values),
        np.empty(lengths[-1], np.int64),
        np.empty(lengths[-1], np.int64),
    )
    for lane in range(LANES):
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
