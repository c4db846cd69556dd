"""The cache that scan.py reads for a segment: the items as 16-bit codes, and their summaries.

In each direction (see transform.py), an item's value is `middle + code · unit`. Every item has its
own middles and units, so its precision depends neither on its level nor on any other item.

Items are *grouped* by length. A group's items are padded to its longest with their last step, and
fill whole blocks of WIDTH. A *piece* is a run of steps, summarized by its mean and its range.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from mtsindex.index.vptree import blocks_for
from mtsindex.measures.dtw.search.transform import (
    LARGEST_CODE,
    Transform,
    fit_transform,
    transform_steps,
)
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.simd import WIDTH
from mtsindex.series.packed import Packed
from mtsindex.series.prepare import Preparation, prepare

LAYOUT_VERSION = 3  # part of a cache's key
MEAN_UNITS = 256  # of an item's units in one unit of its piece means
_LENGTH_SPREADS = 1.125, 1.4  # a group's longest item over its shortest: usually, and at most
_FEW_ITEMS = 1024  # a smaller group takes in longer items, since each group leaves lanes empty
_MOST_DIRECTIONS = 12  # that get piece summaries; more are tighter, and slower to read
_LEAST_HALF_RANGE = 1e-15  # gives a flat item a unit above 0; `coding_error` adds 1e-12 for it
_VALUES_A_TASK = 2**20
_VALUES_AT_ONCE = 2**16  # in float64, so that they stay in the L2 cache

GROUP = np.dtype(
    [
        (name, np.int64)
        for name in (
            "shortest",
            "longest",
            "first_block",
            "blocks",
            "codes",  # where the group starts in that array
            "ranges",  # likewise
            "means",
            "piece",  # steps in a piece; the last one's range also covers all later steps
            "pieces",
        )
    ]
)


class DtwCache(NamedTuple):
    """An item's *position* is its place in the blocks."""

    transform: Transform
    groups: Array  # GROUP records, by rising length
    order: Array  # int32: position -> row, or -1 in the spare lanes of a group's last block
    lengths: Array  # int32, by position
    codes: Array  # int16: (item, direction, step)
    scales: Array  # float32: (position, direction, middle | unit)
    ranges: Array  # int16 codes: (item, leading direction, piece, low | high)
    means: Array  # int8 codes: (block, direction, piece, lane)
    block_scales: Array  # float32, for `means`: (block, direction, middle | unit, lane)


def _make_groups(
    lengths: Array, channels: int, directions: int, leading: int
) -> tuple[Array, Array]:
    """Return the GROUP records, and each position's row, with -1 in spare lanes."""
    by_length = np.argsort(lengths, kind="stable")
    ascending = lengths[by_length]
    records, orders, first, block, codes, ranges, means = [], [], 0, 0, 0, 0, 0
    while first < len(lengths):
        shortest = int(ascending[first])
        narrow, wide = np.searchsorted(ascending, np.multiply(shortest, _LENGTH_SPREADS), "right")
        full = np.searchsorted(ascending, ascending[min(first + _FEW_ITEMS, wide) - 1], "right")
        stop = int(max(narrow, full))
        longest, blocks = int(ascending[stop - 1]), blocks_for(stop - first)
        pieces = int(np.clip(longest // 8, 1, 16 if directions <= 2 else 8))
        layout = block, blocks, codes, ranges, means, shortest // pieces, pieces
        records.append((shortest, longest, *layout))
        spare = (first - stop) % WIDTH
        orders.append(np.pad(by_length[first:stop], (0, spare), constant_values=-1))
        codes += (stop - first) * channels * longest
        ranges += (stop - first) * min(directions, leading) * pieces * 2
        means += blocks * directions * pieces * WIDTH
        first, block = stop, block + blocks
    return np.array(records, GROUP), np.concatenate(orders)


def _encode(values: Array, codes: Array, scales: Array) -> None:
    """Fill `codes` and `scales` from float64 (direction, item, step) `values`, which are lost."""
    flat, starts = values.ravel(), np.arange(0, values.size, values.shape[2])
    low, high = np.minimum.reduceat(flat, starts), np.maximum.reduceat(flat, starts)
    middle = ((low + high) / 2).astype(np.float32)
    half_range = np.maximum(np.maximum(high - middle, middle - low), _LEAST_HALF_RANGE)
    unit = (half_range / LARGEST_CODE).astype(np.float32)
    scales.T[:] = np.reshape([middle, unit], scales.T.shape)
    rows = flat.reshape(len(starts), -1)
    rows -= middle[:, None].astype(float)
    rows *= 1 / unit[:, None].astype(float)
    codes[:] = np.rint(rows, out=rows).reshape(values.shape).swapaxes(0, 1)


def _summarize(codes: Array, scales: Array, group: Any, leading: int) -> dict[str, Array]:
    """The summaries of some whole blocks. `scales` includes the spare lanes."""
    (items, directions, _), piece, pieces = codes.shape, group["piece"], group["pieces"]
    steps = np.ascontiguousarray(codes.transpose(2, 1, 0))  # NumPy is slow on short rows
    whole = steps[: pieces * piece].reshape(pieces, piece, directions, items)
    means = np.zeros((directions, pieces, len(scales)), np.int8)
    means[..., :items] = np.rint(whole.sum(axis=1) / (piece * MEAN_UNITS)).swapaxes(0, 1)
    ranges = np.zeros((items, min(directions, leading), pieces, 2), np.int16)
    for side, extreme in enumerate((np.minimum, np.maximum)):
        ranges[..., side] = extreme.reduce(whole[:, :, :leading], axis=1).T
        ranges[:, :, -1, side] = extreme.reduce(steps[(pieces - 1) * piece :, :leading]).T
    block_scales = scales[:, :directions] * np.array([1, MEAN_UNITS], np.float32)
    return {
        "ranges": ranges.ravel(),
        "means": means.reshape(directions * pieces, -1, WIDTH).swapaxes(0, 1).ravel(),
        "block_scales": np.moveaxis(block_scales.reshape(-1, WIDTH, directions, 2), 1, 3).copy(),
    }


def write_cache(
    series: Packed, preparation: Preparation, threads: int, append: Callable[[str, Array], None]
) -> None:
    """Hand the cache's arrays to `append` in pieces, so that it need not fit in memory."""
    transform = fit_transform(series, preparation)
    channels = len(transform.center)
    directions = min(channels, _MOST_DIRECTIONS)
    lengths = np.full(series.items, preparation.length) if preparation.length else series.lengths()
    groups, order = _make_groups(lengths, channels, directions, transform.leading)

    def padded(rows: Array, longest: int) -> Array:
        values, offsets, _ = prepare(series, rows, preparation)
        steps = values[: offsets[-1]].reshape(-1, channels)
        if len(steps) < len(rows) * longest:
            within = np.minimum(np.arange(longest), lengths[rows, None] - 1)
            steps = steps.take((offsets[:-1, None] // channels + within).ravel(), axis=0)
        return transform_steps(steps, transform).reshape(channels, -1, longest)

    def fill(task: tuple[Any, Array]) -> dict[str, Array]:
        (group, rows), longest = task, task[0]["longest"]
        codes = np.empty((len(rows), channels, longest), np.int16)
        scales = np.zeros((blocks_for(len(rows)) * WIDTH, channels, 2), np.float32)
        step = _VALUES_AT_ONCE // (channels * longest) + 1
        for first in range(0, len(rows), step):
            part = slice(first, min(first + step, len(rows)))
            _encode(padded(rows[part], longest), codes[part], scales[part])
        summaries = _summarize(codes[:, :directions], scales, group, transform.leading)
        return summaries | {"codes": codes.ravel(), "scales": scales.ravel()}

    tasks = []
    for group in groups:
        rows = order[group["first_block"] * WIDTH :][: group["blocks"] * WIDTH]
        step = blocks_for(_VALUES_A_TASK // (channels * group["longest"]) + 1) * WIDTH
        tasks += [(group, part) for part in parallel.in_batches(rows[rows >= 0], step)]
    for arrays in parallel.stream(fill, tasks, threads):
        for name, array in arrays.items():
            append(name, array)
    for name, dtype in ("codes", np.int16), ("ranges", np.int16), ("scales", np.float32):
        append(name, np.zeros(WIDTH, dtype))  # kernels read whole vectors
    append("center", transform.center)
    append("turn", transform.rotation)
    append("scale", np.array([transform.scale]))
    append("leading", np.array([transform.leading]))
    append("groups", groups.view(np.int64))
    append("order", order.astype(np.int32))
    append("lengths", lengths[order].astype(np.int32))


def from_arrays(arrays: Mapping[str, Array]) -> DtwCache:
    center, rotation = arrays["center"], arrays["turn"]
    transform = Transform(center, rotation, arrays["scale"].item(), arrays["leading"].item())
    others = (arrays[name] for name in DtwCache._fields[2:])
    return DtwCache(transform, arrays["groups"].view(GROUP), *others)
