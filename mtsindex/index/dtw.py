"""Build the view that DTW and Euclidean searches filter on. kernels/dtw_view.py has its layout."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from mtsindex.index.sketch import sample_rows
from mtsindex.index.tree import blocks_for
from mtsindex.kernels import workers
from mtsindex.kernels.dtw_view import GROUP, LOW, MEAN, DtwView, Frame, fill_view
from mtsindex.kernels.packed import Array, Packed, frozen
from mtsindex.kernels.prepare import Preparation, prepare
from mtsindex.kernels.simd import DOUBLES, WIDTH

LAYOUT_VERSION = 2  # part of a cached view's name

_LENGTH_SPREAD = 1.125  # a group's longest item over its shortest
_MOST_TURNED_CHANNELS = 128
_LEADING_VARIANCE = 0.92
_MOST_DIRECTIONS = 12
_SAMPLE_ITEMS = 256
_SAMPLE_STEPS = 4096
_VALUES_A_CALL = 2**20


def _frame(series: Packed, preparation: Preparation) -> Frame:
    """Fit on a sample. Any frame is exact; medians keep outliers from making it a poor one."""
    items = int(
        np.clip(
            2**21 * series.items // (series.offsets32[-1] + series.offsets64[-1]), 1, _SAMPLE_ITEMS
        )
    )
    rows = sample_rows(series.items, items)
    values, offsets, channels = prepare(series, rows, preparation)
    steps = values[: offsets[-1]].reshape(-1, channels)
    steps = steps[
        np.random.default_rng(0).integers(len(steps), size=min(len(steps), _SAMPLE_STEPS))
    ]
    center = np.median(steps, axis=0)
    sizes = np.abs(steps - center).max(axis=1)
    typical = float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0
    scale = math.ldexp(1, -max(math.frexp(typical)[1], -500))
    if not 1 < channels <= _MOST_TURNED_CHANNELS:
        return Frame(center, np.empty((0, 0)), scale, 0)
    tamed = np.clip(steps - center, -16 / scale, 16 / scale) * scale
    tamed -= tamed.mean(axis=0)
    variances, directions = (each[..., ::-1] for each in np.linalg.eigh(tamed.T @ tamed))
    leading = int(np.count_nonzero(np.cumsum(variances) < _LEADING_VARIANCE * variances.sum())) + 1
    return Frame(
        center,
        np.pad(directions, ((0, 0), (0, -channels % DOUBLES))),
        scale,
        leading if 2.5 * leading <= channels else 0,
    )


def _group(lengths: Array, channels: int, leading: int, directions: int) -> tuple[Array, Array]:
    """Return the GROUP records, and each position's row, with -1 in spare lanes."""
    by_length = np.argsort(lengths, kind="stable")
    ascending = lengths[by_length]
    records, orders, first, block, values, means = [], [], 0, 0, 0, 0
    while first < len(lengths):
        stop = int(np.searchsorted(ascending, ascending[first] * _LENGTH_SPREAD, "right"))
        longest, blocks = int(ascending[stop - 1]), blocks_for(stop - first)
        pieces = int(np.clip(longest // 8, 1, 16 if directions <= 2 else 8))
        piece, whole = -(-longest // pieces), blocks_for(longest * leading) * WIDTH
        stride = whole + blocks_for(longest * channels) * WIDTH
        pieces = -(-longest // piece)
        records.append(
            (ascending[first], longest, block, blocks, stride, whole, values, means, piece, pieces)
        )
        orders.append(
            np.pad(by_length[first:stop], (0, (first - stop) % WIDTH), constant_values=-1)
        )
        values += (stop - first) * stride
        means += blocks * directions * pieces * WIDTH
        first, block = stop, block + blocks
    return np.array(records, GROUP), np.concatenate(orders)


def write_view(
    series: Packed, preparation: Preparation, threads: int, append: Callable[[str, Array], None]
) -> None:
    """Hand the view's arrays to `append` in pieces, so that it need not fit in memory."""
    frame = _frame(series, preparation)
    channels = len(frame.center)
    directions = min(channels, _MOST_DIRECTIONS)
    lengths = np.full(series.items, preparation.length) if preparation.length else series.lengths()
    groups, order = _group(lengths, channels, frame.leading, directions)

    def fill(task: tuple[Any, Array]) -> dict[str, Array]:
        group, rows = task
        blocks = blocks_for(len(rows))
        values = np.empty((len(rows), group["stride"]), np.float32)
        codes = np.zeros((blocks, directions, 3, group["pieces"], WIDTH), np.int8)
        units = np.zeros((blocks, directions, 2, WIDTH), np.float32)
        fill_view(
            series,
            rows,
            preparation,
            frame,
            int(group["piece"]),
            int(group["whole"]),
            values,
            codes,
            units,
        )
        means, ranges = codes[:, :, MEAN].ravel(), codes[:, :, LOW:].ravel()
        return {"values": values.ravel(), "means": means, "ranges": ranges, "units": units}

    tasks = []
    for group in groups:
        rows = order[group["first_block"] * WIDTH :][: group["blocks"] * WIDTH]
        rows, step = rows[rows >= 0], blocks_for(_VALUES_A_CALL // group["stride"] + 1) * WIDTH
        tasks += [(group, rows[first : first + step]) for first in range(0, len(rows), step)]
    for arrays in workers.stream(fill, tasks, threads):
        for name, array in arrays.items():
            append(name, array)
    append("values", np.zeros(WIDTH, np.float32))  # `warp` reads whole vectors
    append("center", frame.center)
    append("turn", frame.turn)
    append("scale", np.array([frame.scale]))
    append("leading", np.array([frame.leading]))
    append("groups", groups.view(np.int64))
    append("order", order.astype(np.int32))
    append("lengths", lengths[order].astype(np.int32))


def from_arrays(arrays: Mapping[str, Array]) -> DtwView:
    frame = Frame(
        frozen(arrays["center"]),
        frozen(arrays["turn"]),
        arrays["scale"].item(),
        arrays["leading"].item(),
    )
    rest = (frozen(arrays[name]) for name in DtwView._fields[2:])
    return DtwView(frame, frozen(arrays["groups"].view(GROUP)), *rest)
