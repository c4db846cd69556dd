"""Candidates for every item's k nearest among the others, for `BoundDTW.nearest_pairs`.

A search for each item would meet each pair twice. Here a pair is met once, under the larger of its
two thresholds, and its distance tightens both. The first thresholds come from *guesses*: the items
that are most alike at a few steps. All the items are in memory, and every pair gets a bound, so
this is for some thousands of items.
"""

import math
from functools import partial

import numpy as np

from mtsindex.measures.dtw.all_pairs import Rounded
from mtsindex.measures.dtw.cells import BandCells
from mtsindex.measures.dtw.join import kernels
from mtsindex.measures.dtw.join.kernels import Group, Items, limit_of
from mtsindex.measures.dtw.recurrence import LANES
from mtsindex.measures.segment_data import Lengths
from mtsindex.measures.topk import THRESHOLD, new_topk
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.simd import WIDTH
from mtsindex.series.prepare import Prepared

_MOST_ITEMS = 30_000  # the bounds grow with its square, and faster than a search's
_MOST_VALUES = 2**24  # with every item as long as the longest; each takes about 32 bytes
_MOST_K = 100  # bounds the memory for candidates
_GUESS_COST = 5  # in distances that a search starts; set so that motion capture is left to searches
_BOUND_SECONDS = 2e-8  # for each pair, on the scale of `pair_seconds`

_FARTHEST = 1e9  # exceeds any distance of rounded series, and its square is a finite float32
_DIRECTIONS = 8  # that are summarized; 12 were slower on AUSLAN
_LEADING_VARIANCE = 0.92
_FEW = 4  # directions for each leading one, from which a first pass on those pays
_SUMMARY_VALUES, _MOST_PIECES = 64, 32
_LENGTH_SPREAD = 1.125  # a group's longest item over its shortest, or up to 2 for a small group
_SMALL_GROUP = 128
_MOST_ROWS = 64  # of the matrix of bounds, at a time


def _guesses(k: int) -> int:
    return math.ceil(2 * k / LANES) * LANES


def overhead_seconds(lengths: Lengths, channels: int, k: int, pair_seconds: float) -> float:
    """A rough time for each item's guesses and bounds. Infinite if the items do not suit."""
    items, steps, _, longest = lengths
    fits = _guesses(k) < items <= _MOST_ITEMS and items * longest * channels <= _MOST_VALUES
    is_even = items * longest <= 4 * steps  # a guess costs as much as the longest in its batch
    is_interruptible = items * pair_seconds <= parallel.CALL_SECONDS
    if fits and is_even and is_interruptible and k <= _MOST_K:
        return _GUESS_COST * _guesses(k) * pair_seconds + items * _BOUND_SECONDS
    return math.inf


def _in_lanes(summaries: Array) -> Array:
    padded = np.pad(summaries, ((0, -len(summaries) % LANES), (0, 0), (0, 0)))
    return padded.reshape(-1, LANES, *padded.shape[1:]).transpose(0, 2, 3, 1).copy()


def _leading_directions(values: Array, steps: Array) -> Array | None:
    """A copy of the directions that hold nearly all the variance, if they are few."""
    sums = np.cumsum(steps[:: len(steps) // 4096 + 1].var(axis=0))
    leading = np.count_nonzero(sums < _LEADING_VARIANCE * sums[-1]) + 1
    return values[:, :, :leading].copy() if _FEW * leading <= len(sums) else None


def _groups(lengths: Array, thresholds: Array) -> list[Group]:
    """Members go by rising threshold, so the first of a pair tends to have the tighter envelope."""
    by_length, rising, groups, first = np.argsort(lengths, kind="stable"), np.sort(lengths), [], 0
    while first < len(lengths):
        near, far = np.searchsorted(rising, rising[first] * np.array([_LENGTH_SPREAD, 2]), "right")
        members = by_length[first : max(near, min(first + _SMALL_GROUP, far))]
        shortest, longest = int(rising[first]), int(lengths[members[-1]])
        groups.append(Group(members[np.argsort(thresholds[members])], shortest, longest))
        first += len(members)
    return groups


class NearestJoin:
    """One run over `series`. `pair_seconds` is a rough time for one distance."""

    def __init__(
        self,
        series: Prepared,
        band: BandCells,
        k: int,
        within: float,
        pair_seconds: float,
        threads: int,
    ) -> None:
        rounded = Rounded.of(series, rotate=True)
        lengths = np.diff(rounded.offsets)
        count, longest = len(lengths), lengths.max()
        values = np.zeros((count + WIDTH, longest, series.channels), np.float32)
        values[:count][np.arange(longest) < lengths[:, None]] = rounded.values
        margins = rounded.margins / rounded.unit
        topk = new_topk(count, k, min(within / rounded.unit, _FARTHEST))
        met = np.empty((count, 0), np.int32)
        self._items = Items(values, lengths, topk, k, margins, rounded.factor, met)
        self._summarized = np.ascontiguousarray(values[:count, :, :_DIRECTIONS])
        self._leading = _leading_directions(values, rounded.values)
        self._band, self._threads = band, threads
        self._rows = int(np.clip(parallel.CALL_SECONDS / pair_seconds / count, 1, _MOST_ROWS))
        self._pieces = min(_SUMMARY_VALUES // self._summarized.shape[2], _MOST_PIECES)
        self._found: list[tuple[Array, Array, Array]] = []
        self._room = count * (8 * k + 2 * _guesses(k))  # for candidates

    def candidates(self) -> tuple[Array, Array] | None:
        """Pairs, each once, that include every item's k nearest. None if too many of them tie."""
        self._meet_guesses()
        groups = _groups(self._items.lengths, self._items.topk[:, THRESHOLD])
        for apart in range(len(groups)):  # neighbours tend to have similar lengths
            for own, other in zip(groups, groups[apart:], strict=False):
                rows = self._summaries(own, other)
                columns = _in_lanes(rows if own is other else self._summaries(other, own))
                batches = parallel.in_batches(np.arange(len(rows)), self._rows)
                parallel.run(partial(self._meet, own, rows, other, columns), batches, self._threads)
                if self._room < 0:
                    return None
        return self._near(*map(np.concatenate, zip(*self._found, strict=True)))[:2]

    def _meet_guesses(self) -> None:
        """Compare each item with its guesses, and note those pairs as `met`."""
        lengths, count, steps = self._items.lengths, _guesses(self._items.k), self._pieces // 2
        everyone = Group(np.arange(len(lengths)), int(lengths.min()), int(lengths.max()))
        chosen = (2 * np.arange(steps) + 1) * lengths[:, None] // (2 * steps)
        values = self._summarized[everyone.members[:, None], chosen].reshape(len(lengths), 1, -1)
        rows = values.repeat(3, axis=1)  # as their own envelopes, which gives Euclidean distance
        columns = _in_lanes(rows)

        def guess(batch: Array) -> Array:
            rough = kernels.piecewise_bounds(rows[batch], columns)[:, : len(lengths)]
            rough[np.arange(len(batch)), batch] = np.inf
            return np.argpartition(rough, count)[:, :count].astype(np.int32)

        def meet(batch: Array) -> None:
            i, j = batch.repeat(count), guesses[batch].ravel().astype(np.int64)
            is_new = (i < j) | (guesses[j] != i[:, None]).all(axis=1)
            self._compare(i[is_new], j[is_new], everyone)

        batches = parallel.in_batches(everyone.members, self._rows)
        guesses = np.concatenate(parallel.run(guess, batches, self._threads))
        parallel.run(meet, batches, self._threads)
        self._items = self._items._replace(met=guesses)

    def _summaries(self, own: Group, other: Group) -> Array:
        out = np.empty((len(own.members), 3, self._pieces, self._summarized.shape[2]), np.float32)
        kernels.summarize(self._summarized, self._items.lengths, own, other, self._band, out)
        return out.reshape(len(out), 3, -1)

    def _meet(self, own: Group, rows: Array, other: Group, columns: Array, batch: Array) -> None:
        """Compare some members of `own` with those of `other`: if that is `own`, the later ones."""
        if self._room < 0:
            return
        block = batch[0] // LANES if own is other else 0
        ours, theirs = own.members[batch], other.members[block * LANES :]
        bounds = kernels.piecewise_bounds(rows[batch], columns[block:])[:, : len(theirs)]
        limits = np.maximum(limit_of(self._items, ours)[:, None], limit_of(self._items, theirs))
        row, column = np.divmod(np.flatnonzero(bounds <= limits), len(theirs))
        is_new = (batch[row] < block * LANES + column) | (own is not other)
        i, j = ours[row[is_new]], theirs[column[is_new]]
        if self._leading is not None:  # DTW on fewer directions is a lower bound
            fewer = self._items._replace(values=self._leading, k=0)
            i, j, _ = self._near(i, j, kernels.compare(fewer, i, j, other, self._band))
        self._compare(i, j, other)

    def _compare(self, i: Array, j: Array, group: Group) -> None:
        found = self._near(i, j, kernels.compare(self._items, i, j, group, self._band))
        self._found.append(found)
        self._room -= len(found[0])  # a count that is lost between threads only delays the end

    def _near(self, i: Array, j: Array, squares: Array) -> tuple[Array, Array, Array]:
        """The pairs that may be an answer for either item."""
        limits = limit_of(self._items, slice(None))
        is_near = squares <= np.maximum(limits[i], limits[j])
        return i[is_near], j[is_near], squares[is_near]
