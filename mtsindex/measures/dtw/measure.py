"""The measures DTW and Euclidean, and their bound measure and scanner (see ../base.py)."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from mtsindex.errors import InputError, option
from mtsindex.index.vptree import block_masks
from mtsindex.measures.base import (
    UNPREPARED,
    BoundMeasure,
    Measure,
    Scanner,
    SearchState,
    Summary,
    cache_key,
)
from mtsindex.measures.contributions import Contributions
from mtsindex.measures.dtw import direct
from mtsindex.measures.dtw.all_pairs import each_near_pair
from mtsindex.measures.dtw.band import Band, BandOption, cells_of, check_cells, checked_band
from mtsindex.measures.dtw.cells import count_cells
from mtsindex.measures.dtw.distance import dtw_pairs, euclidean_pairs, refine_euclidean
from mtsindex.measures.dtw.join.nearest import NearestJoin, overhead_seconds
from mtsindex.measures.dtw.path import cheapest_path
from mtsindex.measures.dtw.search.cache import LAYOUT_VERSION, DtwCache, from_arrays, write_cache
from mtsindex.measures.dtw.search.scan import search_dtw
from mtsindex.measures.dtw.windows.diagonals import DiagonalJoin
from mtsindex.measures.dtw.windows.filter import DtwWindowFilter
from mtsindex.measures.dtw.windows.warped import WarpedJoin
from mtsindex.measures.joins import Join
from mtsindex.measures.options import checked_length
from mtsindex.measures.segment_data import Lengths, LiveRows, SegmentData
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.memoize import memoize
from mtsindex.runtime.simd import WIDTH
from mtsindex.series.packed import Packed
from mtsindex.series.prepare import Prepared


@dataclass(frozen=True, repr=False)
class DTW(Measure):
    """The root of the least sum of ‖xᵢ − yⱼ‖² along one warping path that all channels share.

    `band` is a share of the longer length such as "10%", a radius in samples, a `Band`, or None for
    no limit. `length` first resamples both series: to a number of steps, or to the items' "mean".
    Without it, the band widens by the difference of the two lengths.

    >>> mts.distance([0, 1, 1, 2], [0, 0, 1, 2], mts.DTW(band=1)) == 0
    True
    """

    band: BandOption = "10%"
    length: int | str | None = None

    searches_windows = joins_windows = aligns_steps = has_band = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("band", checked_band(self.band))
        self._set("length", checked_length(self.length))
        if isinstance(self.band, Band) and self.length not in (None, len(self.band)):
            name, steps = option("length"), f"The band has {len(self.band)} steps, but "
            advice = "Leave " + name + " out: a Band sets its own."
            raise InputError(steps + name + f" is {self.length!r}. " + advice)

    def bind(self, summary: Summary) -> "BoundDTW":
        length = len(self.band) if isinstance(self.band, Band) else self.length
        return BoundDTW(self, summary, summary.steps(length), self.band)

    @classmethod
    def usual_forms(cls, channels: int, lengths_differ: bool) -> list[Self]:
        return super().usual_forms(channels, lengths_differ) + [cls(length="mean")] * lengths_differ

    def to_options(self) -> dict[str, Any]:
        band = {"radii": list(self.band.radii)} if isinstance(self.band, Band) else self.band
        return super().to_options() | {"band": band}

    @classmethod
    def from_options(cls, options: dict[str, Any]) -> Self:
        if isinstance(band := options.get("band"), Mapping) and "radii" in band:
            options = options | {"band": Band(band["radii"])}
        return cls(**options)


@dataclass(frozen=True, repr=False)
class Euclidean(Measure):
    """The root of Σ ‖xᵢ − yᵢ‖², after resampling to `length` steps: by default the items' mean.

    >>> mts.distance([0, 0], [3, 4], mts.Euclidean()) == 5
    True
    """

    length: int | str | None = None

    searches_windows = joins_windows = aligns_steps = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("length", checked_length(self.length))

    def bind(self, summary: Summary) -> "BoundDTW":
        return BoundDTW(self, summary, summary.steps(self.length or "mean"), 0)


class BoundDTW(BoundMeasure[Prepared]):
    """Serves both measures. `lockstep` means that the band is just the diagonal."""

    stages = ("piecewise", "lb_keogh")
    scans_exactly = False

    def __init__(
        self, measure: DTW | Euclidean, summary: Summary, length: int, band: BandOption
    ) -> None:
        super().__init__(replace(measure, length=length or measure.length), summary, length)
        self.band_cells, self.length = cells_of(band), length
        self._is_mean_length = length == summary.mean_length
        self.prefers_similar_lengths = not length  # they can share a batch of lanes
        self.lockstep = bool(length) and not (self.band_cells.radius or self.band_cells.numerator)
        if not self.lockstep:
            self.tile_columns = WIDTH  # one batch, which stays in its lanes for all the rows

    def check_lengths(self, left: tuple[int, int], right: tuple[int, int]) -> None:
        if self.lockstep:
            return
        if self.length:
            left = right = self.length, self.length
        for longer, (shortest, longest) in ((left[1], right), (right[1], left)):
            # A shorter partner has fewer rows but a wider band; the cells peak in between.
            peak = (longer + count_cells(self.band_cells, longer, longer) // longer + 1) // 2
            check_cells(self.band_cells, longer, min(max(peak, shortest), longest))

    def distances(self, left: Prepared, i: Array, right: Prepared, j: Array) -> Array:
        if self.lockstep:
            return euclidean_pairs(left, i, right, j)
        return dtw_pairs(left, i, right, j, self.band_cells)

    def refine(self, queries: Prepared, data: SegmentData, found: Array) -> None:
        if self.lockstep:
            refine_euclidean(queries[:], data.series[:], self.preparation[:], found)
        else:
            super().refine(queries, data, found)

    def contributions(self, query: Array, item: Array) -> Contributions:
        """The squared differences along the warping path."""
        a, b = map(self.pair_features(query, item).series, range(2))
        i, j = cheapest_path(a, b, self.band_cells).T
        squares = (a[i] - b[j]) ** 2
        return Contributions(squares.sum(axis=0), np.bincount(i, squares.sum(axis=1)))

    def pair_seconds(self, left_steps: int, right_steps: int) -> float:
        size = count_cells(self.band_cells, self.length or left_steps, self.length or right_steps)
        return 2e-8 + 5e-11 * size * (self.channels + 2)

    def cache_bytes(self, items: int) -> int:
        return items * self.length * self.channels * np.dtype(np.int16).itemsize

    def scanner(self, rows: LiveRows) -> Scanner[Prepared]:
        (data, live), preparation = rows, self.preparation
        stored = LiveRows(data).lengths()
        if stored.shortest == stored.longest == self.length:  # resampling would change nothing
            preparation = preparation._replace(length=0)
        if self.lockstep and direct.suits(rows, preparation):
            return direct.DirectScanner(data.series, rows.rows())
        key = cache_key(f"dtw{LAYOUT_VERSION}", preparation)
        if preparation.length and self._is_mean_length:
            # The mean length moves as items are added. After "@" it is the cache's version, so the
            # store removes the caches of old means.
            key = cache_key(f"dtw{LAYOUT_VERSION}", preparation._replace(length=0))
            key += f"-mean@{self.length}"
        build = partial(write_cache, data.series, preparation, self.threads)
        cache = from_arrays(data.derived(key, build))

        def masks() -> Array:
            used = cache.order >= 0
            return block_masks(used if live is None else used & live[cache.order])

        return DtwScanner(self, cache, memoize(data.memo, key, masks, live), rows.lengths())

    def window_filter(self, pattern: Packed) -> DtwWindowFilter:
        return DtwWindowFilter(self, pattern)

    def window_joins(self, steps: int) -> list[Join]:
        rest = UNPREPARED._replace(length=self.length, normalize=self.preparation.normalize)
        seconds = self.pair_seconds(steps, steps)
        warped = WarpedJoin(steps, self.channels, rest, self.band_cells, seconds)
        if self.length in (0, steps) and count_cells(self.band_cells, steps, steps) == steps:
            return [DiagonalJoin(steps, self.channels, rest.normalize), warped]
        return [warped]

    def nearest_pairs_seconds(self, lengths: Lengths, k: int) -> float:
        if self.lockstep:
            return np.inf
        if self.length:
            lengths = Lengths(lengths.items, lengths.items * self.length, self.length, self.length)
        steps = lengths.steps // lengths.items
        return overhead_seconds(lengths, self.channels, k, self.pair_seconds(steps, steps))

    def nearest_pairs(self, series: Prepared, k: int, within: float) -> tuple[Array, Array] | None:
        steps = int(np.diff(series.offsets).mean()) // self.channels
        seconds = self.pair_seconds(steps, steps)
        return NearestJoin(series, self.band_cells, k, within, seconds, self.threads).candidates()

    def bound_near_pairs(self, series: Packed, radii: Array, take: Callable[..., None]) -> bool:
        steps = int(series.lengths().mean())
        prepared = self.features(series, np.arange(series.items))
        seconds = self.pair_seconds(steps, steps)
        each_near_pair(prepared, self.band_cells, radii, seconds, self.threads, take)
        return True


@dataclass(frozen=True)
class DtwScanner(Scanner[Prepared]):
    bound_measure: BoundDTW
    cache: DtwCache
    alive: Array
    lengths: Lengths

    def seconds(self, longest_query: int) -> float:
        items, steps, _, _ = self.lengths
        return 2e-5 + items * self.bound_measure.pair_seconds(longest_query, steps // items) / 2

    def scan(self, queries: Prepared, state: SearchState, share: tuple[int, int]) -> Array:
        band, lockstep = self.bound_measure.band_cells, self.bound_measure.lockstep
        topk, k, counts, _ = state
        return search_dtw(self.cache, self.alive, band, lockstep, share, queries, topk, k, counts)
