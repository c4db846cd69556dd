"""`segment`: cuts a recording where its mean or covariance changes.

Each piece is modelled as one Gaussian. ruptures merges short runs of steps (*cells*) bottom-up
while that costs less than a penalty; each cut then moves to the best single step nearby.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np
from scipy.signal import find_peaks

from mtsindex.errors import InputError
from mtsindex.extras import optional
from mtsindex.runtime.arrays import Array
from mtsindex.series.inputs.options import checked_distance, whole_number
from mtsindex.series.inputs.series import as_timed_series
from mtsindex.series.inputs.times import Timeline

_MOST_DIRECTIONS = 8  # more channels are projected onto this many principal axes
_MOST_CELLS = 2**14  # ruptures spends some 100 µs on each
_RIDGE = 0.01  # added to each variance, in units of a typical change from step to step
_FINEST_UNIT = 1e-4  # of a channel's range; below it, running sums of squares would lose a piece
_PASSES = 2  # a cut's best place depends on its neighbours, which move too
_SAMPLE = 2**16  # steps from which units, directions and smoothness are estimated


@dataclass(frozen=True, eq=False, repr=False)
class Pieces(Sequence[Array]):
    """Consecutive parts of a recording, from `segment`.

    `times` has each piece's times, or is None. `timelines` has them with their time zone and with
    what was filled in, for `times=`.

    >>> pieces = mts.segment(np.concatenate(series), pieces=4)
    >>> ids = db.add(pieces, metadata=pieces.metadata, times=pieces.timelines)
    """

    series: list[Array]
    starts: Array
    stops: Array
    metadata: list[dict[str, Any]]  # each piece's start and stop, and the source if one was given
    times: list[Array] | None
    channel_names: tuple[str, ...] | None
    timelines: list[Timeline]

    @property
    def cuts(self) -> Array:
        """The first step of each piece after the first."""
        return self.starts[1:]

    def __len__(self) -> int:
        return len(self.series)

    @overload
    def __getitem__(self, at: int) -> Array: ...
    @overload
    def __getitem__(self, at: slice) -> list[Array]: ...
    def __getitem__(self, at: int | slice) -> Array | list[Array]:
        return self.series[at]

    def __repr__(self) -> str:
        return f"{len(self)} pieces, cut at {np.array2string(self.cuts, threshold=20)}"


def segment(
    series: Any,
    *,
    pieces: int | None = None,
    penalty: float = 1.0,
    min_length: int = 16,
    source: str | int | None = None,
    missing: str = "error",
) -> Pieces:
    """Cut one series where its mean or covariance changes. Needs the `segment` extra.

    A larger `penalty` gives fewer pieces; `pieces` fixes their number instead. No piece is shorter
    than `min_length`, unless the series is. `source` goes into each piece's metadata.

    >>> mts.segment(np.repeat([0.0, 5.0], 50)).cuts.tolist()
    [50]
    """
    values, layout, timeline = as_timed_series(series, None, None, "the series", missing)
    penalty = checked_distance("penalty", penalty)
    shortest = whole_number("min_length", min_length, 2)
    most = min(max(len(values) // shortest, 1), _MOST_CELLS)
    if pieces is not None and whole_number("pieces", pieces, 1) > most:
        raise InputError(
            f"pieces={pieces} is too many: {len(values):,} steps with min_length={shortest} give "
            f"at most {most:,}. Ask for fewer, or lower min_length."
        )
    cuts = _change_points(values, shortest, most, pieces, penalty)
    starts, stops = np.array([0, *cuts]), np.array([*cuts, len(values)])
    origin = {} if source is None else {"source": source}
    spans = list(itertools.pairwise([0, *cuts, len(values)]))
    metadata = [origin | {"start": start, "stop": stop} for start, stop in spans]
    copies = [piece.copy() for piece in np.split(values, cuts)]
    times = None if timeline.times is None else np.split(timeline.times, cuts)
    timelines = [timeline.at(slice(*span)) for span in spans]
    return Pieces(copies, starts, stops, metadata, times, layout.names, timelines)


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


def _smoothness_factor(features: Array) -> float:
    """A factor on the penalty for smooth data, whose steps are not independent evidence.

    With autocorrelation ρ, moves over two steps have 1 + ρ times the variance of moves over one;
    the largest are capped, so that the changes themselves do not count. The full factor,
    (1 + ρ²) / (1 − ρ²), misses real changes, so this is its square root.
    """
    at = np.arange(0, len(features) - 2, -(-len(features) // _SAMPLE))
    moves = [(features[at + lag] - features[at]) ** 2 for lag in (1, 2)]
    one, two = (np.minimum(each, np.quantile(each, 0.9, axis=0)).mean(axis=0) for each in moves)
    correlation = np.clip((two + _RIDGE) / (one + _RIDGE) - 1, 0, 0.9)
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
    """Twice the negative log-likelihood, up to a constant. det(moments / n) is the covariance's."""
    count = moments[..., :1, :1]
    return count[..., 0, 0] * np.linalg.slogdet(moments / count + _ridge(moments.shape[-1]))[1]


@functools.cache
def _ridge(size: int) -> Array:
    return np.diag([0.0] + [_RIDGE] * (size - 1))


def _change_points(
    values: Array, shortest: int, cells: int, pieces: int | None, penalty: float
) -> list[int]:
    """The first step of each piece after the first."""
    ruptures = optional("ruptures", "segment")
    features = _features(values)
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

    def moments_before(step: int) -> Array:
        cell = edges.searchsorted(step, "right") - 1
        rows = _with_ones(features[edges[cell] : step])
        return running[cell] + rows.T @ rows  # type: ignore[no-any-return]

    parameters = directions * (directions + 3) / 2 + 2  # a mean, a covariance, and a free position
    cut_penalty = penalty * parameters * math.log(steps) * _smoothness_factor(features)
    search = ruptures.BottomUp(custom_cost=Gaussian(), min_size=1, jump=1).fit(edges[1:])
    ends = search.predict(pen=cut_penalty) if pieces is None else search.predict(n_bkps=pieces - 1)
    search.merge.cache_clear()  # it belongs to the class, and would keep the recording alive

    stops: list[int] = edges[ends].tolist()
    reach = 2 * -(-steps // cells)
    for _ in range(_PASSES):
        cuts = [0]
        for cut, following in itertools.pairwise(stops):
            low = max(cut - reach, cuts[-1] + shortest)
            rows = _with_ones(features[low - 1 : min(cut + reach, following - shortest)])
            start, products = moments_before(cuts[-1]), rows[:, None] * rows[..., None]
            left = moments_before(low - 1) - start + np.cumsum(products, axis=0)
            whole = moments_before(following) - start
            costs = _cost(left) + _cost(whole - left)
            if pieces is not None or _cost(whole) - costs.min() > cut_penalty:
                cuts.append(low + int(costs.argmin()))
        stops = [*cuts[1:], steps]
    return stops[:-1]
