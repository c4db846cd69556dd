"""Each channel's typical size (`db.channel_scales`) and share of the variance (`db.info`)."""

import numpy as np

from mtsindex.database.stored import live_rows_of
from mtsindex.errors import InputError
from mtsindex.measures.base import UNPREPARED
from mtsindex.measures.eigen_base import eigenpairs_of
from mtsindex.measures.options import SCALE_RANGE
from mtsindex.measures.segment_data import LiveRows
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import kernel
from mtsindex.runtime.memoize import memoize
from mtsindex.series.eigenpairs import Eigenpairs
from mtsindex.series.packed import Packed
from mtsindex.series.prepare import CENTERED, Preparation, prepare_one
from mtsstore import Snapshot

_TASK_VALUES = 2**22  # read by one kernel call
_SHARE_UNITS = 2.0**32  # shares are summed as whole numbers, which no order of items changes
_CENTERING = UNPREPARED._replace(normalize=CENTERED)


def channel_scales(snapshot: Snapshot, threads: int = 1) -> Array:
    """A divisor for each channel, for `scale=`: the median of the items' standard deviations.

    Items in which a channel is constant do not count for it. A channel that is constant in every
    item takes the deviation of its levels between items, and 1 if those are all the same.
    """
    if not snapshot.count:
        raise InputError("An empty database has no channel scales. Add items first.")

    def compute() -> Array:
        parts = [live_rows_of(part) for part in snapshot.parts]
        deviations = np.concatenate([_deviations(part, threads) for part in parts])
        scales = [
            np.median(column[column > 0]) if column.any() else _between_items(parts, channel)
            for channel, column in enumerate(deviations.T)
        ]
        return np.clip(np.array(scales), *SCALE_RANGE)

    return memoize(snapshot.memo, "channel scales", compute).copy()


def _deviations(live_rows: LiveRows, threads: int) -> Array:
    series, rows = live_rows.data.series, live_rows.rows()
    tasks = np.array_split(rows, 1 + live_rows.lengths().steps * series.channels // _TASK_VALUES)
    parts = parallel.run(lambda task: root_mean_squares(series, task, _CENTERING), tasks, threads)
    return np.concatenate(parts)


def _between_items(parts: list[LiveRows], channel: int) -> float:
    levels = []
    for part in parts:
        series, rows = part.data.series, part.rows()
        for values, offsets in (series[:2], series[2:4]):
            levels.append(values[offsets[rows[offsets[rows + 1] > offsets[rows]]] + channel])
    ordered = np.sort(np.concatenate(levels, dtype=np.float64))  # so row order cannot matter
    return float(np.std(ordered - ordered[0])) or 1.0


def variance_shares(snapshot: Snapshot) -> tuple[float, ...] | None:
    """Each channel's share of an item's variance, averaged over the items. None if none varies."""
    sums = np.sum([_summed_shares(live_rows_of(part)) for part in snapshot.parts], axis=0)
    return tuple((sums / sums.sum()).tolist()) if sums.any() else None


def _summed_shares(live_rows: LiveRows) -> Array:
    data, live = live_rows
    eigenpairs = eigenpairs_of(data, UNPREPARED, 1)
    rows = LiveRows(data).rows
    whole: Array = memoize(data.memo, "variance shares", lambda: summed_shares(eigenpairs, rows()))
    return whole if live is None else whole - summed_shares(eigenpairs, np.flatnonzero(~live))


@kernel
def root_mean_squares(series: Packed, rows: Array, preparation: Preparation) -> Array:
    """(row, channel), for a preparation that keeps every channel."""
    result = np.zeros((len(rows), series.channels))
    for at in range(len(rows)):
        one, squares = prepare_one(series, rows[at], preparation), result[at]
        for step in range(len(one)):
            for channel in range(series.channels):
                squares[channel] += one[step, channel] * one[step, channel]
        for channel in range(series.channels):
            squares[channel] = np.sqrt(squares[channel] / len(one))
    return result


@kernel
def summed_shares(eigenpairs: Eigenpairs, rows: Array) -> Array:
    """Each channel's share of an item's variance, Σ λᵢ·aᵢ² / Σ λᵢ, summed over `rows`."""
    channels = eigenpairs.channels
    sums, variances = np.zeros(channels, np.int64), np.empty(channels)
    for row in rows:
        variances[:] = 0
        whole = 0.0
        for component in range(eigenpairs.offsets[row], eigenpairs.offsets[row + 1]):
            value, axis = eigenpairs.values[component], eigenpairs.vectors[component * channels :]
            whole += value
            for channel in range(channels):
                variances[channel] += value * axis[channel] * axis[channel]
        if whole > 0:
            for channel in range(channels):
                sums[channel] += round(variances[channel] / whole * _SHARE_UNITS)
    return sums
