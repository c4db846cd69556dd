"""`db.pairs`: searches a plan's items for each other. database/searching.py calls `self_join`.

An item is known by its rank among the sorted ids, so nothing depends on the segments. As a query
it needs no new decomposition. Similar items are searched for one after another, which keeps the
same part of the index in the processor's cache. Where it pays, a measure's own join replaces the
searches for the k nearest.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from mtsindex.errors import InputError, option
from mtsindex.extras import optional
from mtsindex.measures.base import Measure
from mtsindex.measures.segment_data import Lengths, LiveRows, SegmentData
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array, frozen, offsets_of
from mtsindex.search import driver
from mtsindex.search.display import html_table
from mtsindex.search.driver import Request
from mtsindex.search.hits import preview, title_of
from mtsindex.search.merge import by_id, nearest_first
from mtsindex.search.plan import Plan
from mtsindex.series.packed import pack

MAX_PAIRS = 200_000_000
_BYTES_A_PAIR = 64  # at the peak, while they are sorted
_SAMPLED_ITEMS = 32  # whose pairs are counted to estimate the total
_MOST_TIES = 2**22  # bounds the candidates of one batch, should all items be near each other
_FEWEST_QUERIES = 8  # to which that bound may shrink a batch
_MOST_ROUNDS = 6  # more rounds skip more pairs, but each needs its own masks and scanners
_ROUND_SECONDS = 0.01  # less work than this does not repay a round's masks
_PROBES = 16  # searches that show how many distances one takes


class _Edges(NamedTuple):
    """Pairs of ranks. Those of one `first` are together, ordered by (distance, second)."""

    first: Array
    second: Array
    distances: Array


_NO_EDGES = _Edges(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))


class Pairs:
    """Pair n is the ids `first[n]` and `second[n]`, at `distances[n]`.

    Pairs are ordered by (first, distance, second). If `directed`, `second` is among the k nearest
    to `first`. Otherwise each pair stands once, with the smaller id first. `ids` has all the items
    that were compared, sorted. `measure` has its weights and length fixed.

    >>> db.pairs(k=2).first[:4].tolist()
    [0, 0, 1, 1]
    """

    def __init__(self, ids: Array, edges: _Edges, measure: Measure, directed: bool) -> None:
        self.ids, self.measure, self.directed, self._edges = ids, measure, directed, edges
        self.first, self.second = ids[edges.first], ids[edges.second]
        self.distances = edges.distances

    def __len__(self) -> int:
        return len(self.distances)

    def __iter__(self) -> Iterator[tuple[int | str, int | str, float]]:
        for at in range(len(self)):
            yield self.first.item(at), self.second.item(at), self.distances.item(at)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Pairs):
            return False
        same = map(np.array_equal, (self.ids, *self._edges), (other.ids, *other._edges))
        return (self.measure, self.directed) == (other.measure, other.directed) and all(same)

    def to_pandas(self) -> Any:
        """A frame with the columns first, second and distance.

        >>> db.pairs(k=2).to_pandas().shape
        (80, 3)
        """
        columns = {"first": self.first, "second": self.second, "distance": self.distances}
        return optional("pandas", "io").DataFrame(columns)

    def to_sparse(self) -> Any:
        """The distances as a SciPy CSR array, whose row and column i stand for `ids[i]`.

        It has the form that scikit-learn expects with metric="precomputed": a missing entry means
        "far", zeros are stored, and each row starts with its own diagonal zero and then rises.
        It is symmetric unless `directed`.

        >>> db.pairs(k=2).to_sparse().shape
        (40, 40)
        """
        from scipy.sparse import csr_array

        count, edges, own = len(self.ids), self._edges, np.arange(len(self.ids))
        mirrored = [] if self.directed else [(edges.second, edges.first, edges.distances)]
        parts = zip((own, own, np.zeros(count)), *mirrored, edges, strict=True)
        rows, columns, distances = map(np.concatenate, parts)
        order = np.lexsort((distances, rows))  # stable, so ties stay in the order of their ids
        starts = offsets_of(np.bincount(rows, minlength=count))
        # Some of scikit-learn's compiled code takes only 32-bit indices.
        index = np.int32 if len(order) < 2**31 else np.int64
        arrays = distances[order], columns[order].astype(index), starts.astype(index)
        return csr_array(arrays, shape=(count, count))

    def __repr__(self) -> str:
        rows = ((distance, f"{a!r}  {b!r}", None) for a, b, distance in self)
        return preview(f"{len(self)} pairs of {len(self.ids)} items", self.measure, rows)

    def _repr_html_(self) -> str:
        title = title_of(f"{len(self)} pairs of {len(self.ids)} items", self.measure)
        return html_table(title, ("first", "second", "distance"), self)


def no_pairs(measure: Measure, request: Request) -> Pairs:
    return Pairs(np.empty(0, np.int64), _NO_EDGES, measure, request.k is not None)


def self_join(plan: Plan, request: Request) -> Pairs:
    if not plan.live_rows:
        return no_pairs(plan.bound_measure.measure, request)
    seconds = plan.items * sum(plan.costs(*plan.length_range))  # also refuses items past a limit
    ids, ranks = _ranked(plan)
    _check_expected_size(plan, ranks, request)
    edges = _joined(plan, ranks, request) or _searched(plan, ranks, request, seconds)
    return Pairs(ids, edges, plan.bound_measure.measure, request.k is not None)


def _joined(plan: Plan, ranks: list[Array], request: Request) -> _Edges | None:
    """Each item's k nearest by the measure's `nearest_pairs`, or None if searching is quicker."""
    if not request.k or not _repays_joining(plan, request.k, request):
        return None
    bound_measure, stored = plan.bound_measure, [np.empty(0)] * plan.items
    for live_rows, rank in zip(plan.live_rows, ranks, strict=True):
        for row in live_rows.rows().tolist():
            stored[rank[row]] = live_rows.data.series.series(row)
    series = bound_measure.features(
        pack(stored, bound_measure.layout.channels), np.arange(plan.items)
    )
    if (pairs := bound_measure.nearest_pairs(series, request.k, request.limit)) is None:
        return None
    i, j = pairs

    def measure(at: Array) -> Array:
        return bound_measure.distances(series, i[at], series, j[at])

    batches = parallel.in_batches(np.argsort(i, kind="stable"), plan.items)
    distances = np.empty(len(i))
    for at, part in zip(batches, parallel.run(measure, batches, plan.threads), strict=True):
        distances[at] = part
    first, second, distances = np.append(i, j), np.append(j, i), np.tile(distances, 2)
    order = np.lexsort((second, distances, first))
    places = np.arange(len(order)) - np.searchsorted(first[order], first[order])
    order = order[(places < request.k) & (distances[order] <= request.limit)]
    return _Edges(first[order], second[order], distances[order])


def _repays_joining(plan: Plan, k: int, request: Request) -> bool:
    """Whether a few searches spend more on distances than `nearest_pairs` would on all else."""
    bound_measure, largest = plan.bound_measure, plan.live_rows[0]
    steps = sum(each.lengths().steps for each in plan.live_rows)
    seconds = bound_measure.nearest_pairs_seconds(Lengths(plan.items, steps, *plan.length_range), k)
    pair_seconds = bound_measure.pair_seconds(steps // plan.items, steps // plan.items)
    if seconds >= plan.items * pair_seconds:
        return False
    rows = largest.rows()[:: math.ceil(largest.lengths().items / _PROBES)].copy()
    found = driver.search_stored(plan, largest.data, rows, request._replace(k=k + 1))
    return not plan.skips_copies and found.state.counts[:, -1].mean() * pair_seconds > seconds


def _searched(plan: Plan, ranks: list[Array], request: Request, seconds: float) -> _Edges:
    # Without k, a round of ranks need not search the rounds before it, which saves up to half.
    worthwhile = int(seconds / _ROUND_SECONDS) if request.k is None else 1
    rounds, batches = max(min(worthwhile, _MOST_ROUNDS, plan.items), 1), [_NO_EDGES]
    sizes = _SizeGuard()
    for start, stop in pairwise(plan.items * at // rounds for at in range(rounds + 1)):
        batches += _search_round(plan, ranks, start, stop, request, sizes)
    edges = _Edges(*map(np.concatenate, zip(*batches, strict=True)))
    del batches
    order = np.argsort(edges.first, kind="stable")
    return _Edges(*(column[order] for column in edges))


def _fits(pairs: int) -> bool:
    """Whether this many are within the limit, and the system would grant their memory."""
    if pairs <= MAX_PAIRS:
        with suppress(MemoryError):
            np.empty(pairs * _BYTES_A_PAIR, np.uint8)  # never written, so it costs nothing
            return True
    return False


def _check_size(pairs: int, how_many: str) -> None:
    if not _fits(pairs):
        room = f"The limit is {MAX_PAIRS:,} pairs." if pairs > MAX_PAIRS else "That is not free."
        raise InputError(
            f"There would be {how_many}{pairs:,} pairs, which need "
            f"{pairs * _BYTES_A_PAIR / 1e9:,.1f} GB of memory. {room} Use a smaller "
            + option("within")
            + ", a small "
            + option("k")
            + " for each item's nearest, or "
            + option("where")
            + " for fewer items."
        )


def _check_expected_size(plan: Plan, ranks: list[Array], request: Request) -> None:
    """Refuse a result that is too large before searching. Under a limit, a sample estimates it."""
    items, others = plan.items, min(request.k or plan.items, plan.items - 1)
    listed = items if request.k else items / 2  # pairs for each neighbour of the average item
    if request.limit == math.inf:
        return _check_size(round(listed * others), "")
    if _fits(round(listed * others)):
        return None
    neighbours, request = 0, request._replace(k=request.k and request.k + 1)
    for rank in np.random.default_rng(0).integers(items, size=_SAMPLED_ITEMS):
        at = next(at for at, each in enumerate(ranks) if rank in each)
        data, row = plan.live_rows[at].data, np.flatnonzero(ranks[at] == rank)
        found = driver.search_stored(plan, data, row, request)
        neighbours += min(len(found.column("row")) - 1, others)
        _check_size(round(listed * neighbours / _SAMPLED_ITEMS), "at least about ")
    return None


class _SizeGuard:
    """Counts the pairs found so far, in case the sample missed a dense group of items."""

    def __init__(self) -> None:
        self._pairs, self._next_check = 0, 2**20

    def add(self, pairs: int) -> None:
        self._pairs += pairs  # a count that is lost between threads only delays the check
        if self._pairs > self._next_check:
            self._next_check = self._pairs + 2**20
            _check_size(self._pairs, "at least ")


def _ranked(plan: Plan) -> tuple[Array, list[Array]]:
    """The sorted ids, and for each segment each row's place among them, or -1 if it has none."""
    owners, rows, ids = by_id(plan.segments, [live_rows.rows() for live_rows in plan.live_rows])
    starts = offsets_of([segment.rows for segment in plan.segments])
    ranks = np.full(starts[-1], -1)
    ranks[starts[owners] + rows] = np.arange(len(ids))
    return ids, np.split(ranks, starts[1:-1])


def _search_round(
    plan: Plan, ranks: list[Array], start: int, stop: int, request: Request, sizes: _SizeGuard
) -> list[_Edges]:
    """Search for the items of the ranks `start:stop` among those from `start` on."""
    if start:
        left = [at for at, rank in enumerate(ranks) if rank.max() >= start]
        live = tuple(LiveRows(plan.live_rows[at].data, frozen(ranks[at] >= start)) for at in left)
        plan = replace(plan, segments=tuple(plan.segments[at] for at in left), live_rows=live)
        ranks = [ranks[at] for at in left]
    k, is_wanted = min(request.k or 0, plan.items), np.not_equal if request.k else np.less
    request = request._replace(k=request.k and request.k + 1)  # an item finds itself

    def search(data: SegmentData, own_ranks: Array, rows: Array) -> _Edges:
        own = own_ranks[rows]

        def wanted(at: int, found: Array) -> Array:
            return np.asarray(is_wanted(own[found["query"]], ranks[at][found["row"]]))

        found = driver.search_stored(plan, data, rows, request, wanted)
        others = [rank[each["row"]] for each, rank in zip(found.candidates, ranks, strict=True)]
        offsets, second, distances, _ = nearest_first(found, np.concatenate(others), k)
        sizes.add(len(second))
        return _Edges(own.repeat(np.diff(offsets)), second, distances)

    size = driver.batch_size(plan, stop - start, request, plan.costs(*plan.length_range))
    size, tasks = min(size, max(_MOST_TIES // plan.items, _FEWEST_QUERIES)), []
    for (data, _), rank in zip(plan.live_rows, ranks, strict=True):
        rows = _similar_together(data)
        rows = rows[(start <= rank[rows]) & (rank[rows] < stop)]
        tasks += [(partial(search, data, rank), each) for each in parallel.in_batches(rows, size)]
    parts = parallel.run(lambda task: driver.in_halves(*task), tasks, plan.threads)
    return [edges for part in parts for edges in part]


def _similar_together(data: SegmentData) -> Array:
    if data.index is None:
        return np.argsort(data.lengths(), kind="stable")
    return np.array(data.index.tree.order, np.int64)
