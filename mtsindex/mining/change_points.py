"""Where the mean or covariance of a recording changes.

Each piece is modelled as one Gaussian. ruptures merges short cells bottom-up while that costs
less than a penalty; each cut then moves to the best single step nearby.
"""

import functools
import itertools
import math
from typing import Any

import numpy as np
from scipy.signal import find_peaks

from mtsindex.extras import optional
from mtsindex.runtime.arrays import Array

_MOST_DIRECTIONS = 8
_MOST_CELLS = 2**14  # ruptures spends some 100 µs on each
_FLOOR = 0.01  # added to each variance, in units of a typical change from step to step
_FINEST_UNIT = 1e-4  # of a channel's range; below it, running sums of squares would lose a piece
_PASSES = 2  # a cut's best place depends on its neighbours, which move too
_SAMPLE = 2**16  # steps from which units, directions and memory are estimated


def _features(values: Array) -> Array:
    """The varying channels, each in units of its typical step; of many, the leading directions."""
    stride, columns = -(-len(values) // _SAMPLE), []
    for channel in values.T:
        centered = channel.astype(np.float64) - channel[0]
        if extent := np.ptp(centered):
            centered = (centered - centered.mean()) / extent
            moves = np.abs(np.diff(centered))
            moving = moves[moves > 0]
            unit = min(np.median(moving[:: -(-len(moving) // _SAMPLE)]), moves.mean())
            columns.append(centered / max(unit, _FINEST_UNIT))
    features = np.array(columns).reshape(-1, len(values)).T
    if features.shape[1] > _MOST_DIRECTIONS:
        axes = np.linalg.svd(features[::stride], full_matrices=False)[2]
        features = features @ axes[:_MOST_DIRECTIONS].T
    return features


def _memory(features: Array) -> float:
    """A factor on the penalty for smooth data, whose steps are not independent evidence.

    With autocorrelation ρ, moves over two steps have 1 + ρ times the variance of moves over one;
    the largest are capped, so that the changes themselves do not count. The textbook factor
    leaves real movements uncut, so this is its root.
    """
    at = np.arange(0, len(features) - 2, -(-len(features) // _SAMPLE))
    moves = [(features[at + lag] - features[at]) ** 2 for lag in (1, 2)]
    one, two = (np.minimum(each, np.quantile(each, 0.9, axis=0)).mean(axis=0) for each in moves)
    correlation = np.clip((two + _FLOOR) / (one + _FLOOR) - 1, 0, 0.9)
    return math.sqrt(np.mean((1 + correlation**2) / (1 - correlation**2)))


def _cell_edges(features: Array, cells: int, least: int) -> Array:
    """Edges lie on the largest moves: a cell across a jump would stand as a piece of its own."""
    steps, size = len(features), len(features) // cells
    moves = np.abs(np.diff(features, axis=0, prepend=features[:1])).sum(axis=1)
    inner = find_peaks(np.pad(moves[size : steps - size + 1], 1), distance=size)[0] + size - 1
    if len(inner) + 1 < least:
        return np.arange(cells + 1) * steps // cells
    return np.concatenate([[0], inner, [steps]])


def _with_ones(features: Array) -> Array:
    """Products of these rows hold a stretch's moments: its count, sums and sums of products."""
    return np.column_stack([np.ones(len(features)), features])


def _cost(moments: Array) -> Any:
    """Twice the negative log-likelihood, up to a constant. The determinant centres by itself."""
    count = moments[..., :1, :1]
    return count[..., 0, 0] * np.linalg.slogdet(moments / count + _floor(moments.shape[-1]))[1]


@functools.cache
def _floor(size: int) -> Array:
    return np.diag([0.0] + [_FLOOR] * (size - 1))


def most_pieces(steps: int, shortest: int) -> int:
    return min(max(steps // shortest, 1), _MOST_CELLS)


def change_points(values: Array, shortest: int, pieces: int | None, penalty: float) -> list[int]:
    """The first step of each piece after the first."""
    ruptures = optional("ruptures", "segment")
    features, cells = _features(values), most_pieces(len(values), shortest)
    steps, directions = features.shape
    if cells == 1 or not directions:
        return [at * steps // (pieces or 1) for at in range(1, pieces or 1)]
    edges = _cell_edges(features, cells, pieces or 2)
    running = np.zeros((len(edges), directions + 1, directions + 1))
    for cell, part in enumerate(np.split(features, edges[1:-1])):
        rows = _with_ones(part)
        running[cell + 1] = running[cell] + rows.T @ rows

    class Gaussian(ruptures.base.BaseCost):  # type: ignore[name-defined, misc]
        """ruptures' own normal cost reads the whole piece each time, which is quadratic."""

        model, min_size = "gaussian on cells", 1

        def fit(self, signal: Array) -> None:
            self.signal = signal

        def error(self, start: int, end: int) -> float:
            return float(_cost(running[end] - running[start]))

    def before(step: int) -> Array:
        cell = edges.searchsorted(step, "right") - 1
        rows = _with_ones(features[edges[cell] : step])
        return running[cell] + rows.T @ rows  # type: ignore[no-any-return]

    parameters = directions * (directions + 3) / 2 + 2  # a mean, a covariance, and a free position
    price = penalty * parameters * math.log(steps) * _memory(features)
    search = ruptures.BottomUp(custom_cost=Gaussian(), min_size=1, jump=1).fit(edges[1:])
    ends = search.predict(pen=price) if pieces is None else search.predict(n_bkps=pieces - 1)
    search.merge.cache_clear()  # it belongs to the class, and would keep the recording alive

    rough: list[int] = edges[ends].tolist()
    reach = 2 * -(-steps // cells)
    for _ in range(_PASSES):
        cuts = [0]
        for cut, following in itertools.pairwise(rough):
            low = max(cut - reach, cuts[-1] + shortest)
            rows = _with_ones(features[low - 1 : min(cut + reach, following - shortest)])
            start = before(cuts[-1])
            left = before(low - 1) - start + np.cumsum(rows[:, None] * rows[..., None], axis=0)
            whole = before(following) - start
            costs = _cost(left) + _cost(whole - left)
            if pieces is not None or _cost(whole) - costs.min() > price:
                cuts.append(low + int(costs.argmin()))
        rough = [*cuts[1:], steps]
    return rough[:-1]
