"""Dynamic time warping inside a band, and Euclidean distance, which is DTW with no warping."""

import dataclasses
from dataclasses import dataclass

from mtsindex.errors import InputError
from mtsindex.index.vptree import block_masks
from mtsindex.measures.base import BoundMeasure, Measure, Scanner, SearchState, cache_key
from mtsindex.measures.dtw import cache as dtw_index
from mtsindex.measures.dtw.band import (
    Band,
    BandOption,
    cells_of,
    check_cells,
    checked_band,
    count_cells,
)
from mtsindex.measures.dtw.cache import DtwCache
from mtsindex.measures.dtw.distance import dtw_pairs, euclidean_pairs, refine_euclidean
from mtsindex.measures.dtw.search import search_dtw
from mtsindex.measures.options import checked_length
from mtsindex.measures.segment_data import Corpus, Lengths, LiveRows, SegmentData
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.memoize import memoize
from mtsindex.series.inputs import Layout
from mtsindex.series.inputs.layout import MAX_VALUES
from mtsindex.series.packed import Packed
from mtsindex.series.prepare import Prepared, prepare


@dataclass(frozen=True, repr=False)
class DTW(Measure):
    """The root of the least sum of ‖xᵢ − yⱼ‖² along one warping path that all channels share.

    `band` is a share of the longer length such as "10%", a radius in samples, a `Band`, or None
    for no limit. `length` first resamples both series: to a number of steps, or to the items'
    "mean". Without it, the band widens by the difference of the two lengths.
    """

    band: BandOption = "10%"
    length: int | str | None = None

    searches_windows = aligns_steps = has_band = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("band", checked_band(self.band))
        self._set("length", checked_length(self.length))
        if isinstance(self.band, Band) and self.length not in (None, len(self.band)):
            raise InputError(
                f"The band has {len(self.band)} steps, but length is {self.length!r}. "
                "Leave length out: a Band sets its own."
            )

    def bind(self, corpus: Corpus) -> "BoundDTW":
        length = len(self.band) if isinstance(self.band, Band) else self.length
        return _bind(self, corpus, length, self.band)


@dataclass(frozen=True, repr=False)
class Euclidean(Measure):
    """The root of Σ ‖xᵢ − yᵢ‖², after resampling to `length` steps: by default the items' mean."""

    length: int | str | None = None

    searches_windows = aligns_steps = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("length", checked_length(self.length))

    def bind(self, corpus: Corpus) -> "BoundDTW":
        return _bind(self, corpus, self.length or "mean", 0)


def _bind(
    measure: DTW | Euclidean, corpus: Corpus, length: int | str | None, band: BandOption
) -> "BoundDTW":
    steps = (corpus.mean_length() if isinstance(length, str) else length) or 0
    fixed = dataclasses.replace(measure.by_position(corpus.layout), length=steps or measure.length)
    return BoundDTW(fixed, corpus.layout, steps, band)


class BoundDTW(BoundMeasure[Prepared]):
    stages = ("piecewise", "lb_keogh")
    scans_exactly = False

    def __init__(self, measure: Measure, layout: Layout, length: int, band: BandOption) -> None:
        super().__init__(measure, layout, length)
        if length * self.channels > MAX_VALUES:
            raise InputError(
                f"length={length:,} gives series of more than {MAX_VALUES:,} values, which is the "
                "limit. Use a smaller length."
            )
        self.band_cells, self.length = cells_of(band), length
        self.own_length_band = None if length else self.band_cells
        self.lockstep = bool(length) and not (self.band_cells.radius or self.band_cells.numerator)

    def check_lengths(self, left: tuple[int, int], right: tuple[int, int]) -> None:
        if self.lockstep:
            return
        if self.length:
            left = right = self.length, self.length
        for longer, (shortest, longest) in ((left[1], right), (right[1], left)):
            # A shorter partner has fewer rows but a wider band; the cells peak in between.
            peak = (longer + count_cells(self.band_cells, longer, longer) // longer + 1) // 2
            check_cells(self.band_cells, longer, min(max(peak, shortest), longest))

    def features(self, series: Packed, rows: Array) -> Prepared:
        return prepare(series, rows, self.preparation_for(series))

    def distances(self, left: Prepared, i: Array, right: Prepared, j: Array) -> Array:
        if self.lockstep:
            return euclidean_pairs(left, i, right, j)
        return dtw_pairs(left, i, right, j, self.band_cells)

    def refine(self, queries: Prepared, data: SegmentData, found: Array) -> None:
        if self.lockstep:
            refine_euclidean(queries, data.series, self.preparation, found)
        else:
            super().refine(queries, data, found)

    def pair_seconds(self, left_steps: int, right_steps: int) -> float:
        size = count_cells(self.band_cells, self.length or left_steps, self.length or right_steps)
        return 2e-8 + 5e-11 * size * (self.channels + 2)

    def open(self, live_rows: LiveRows, threads: int) -> "DtwScanner":
        (data, live), preparation = live_rows, self.preparation
        everything = LiveRows(data).lengths()
        if everything.shortest == everything.longest == self.length:  # one view serves both
            preparation = preparation._replace(length=0)
        key = cache_key(f"dtw{dtw_index.LAYOUT_VERSION}", preparation)
        cache = dtw_index.from_arrays(
            data.derived(
                key,
                lambda append: dtw_index.write_cache(data.series, preparation, threads, append),
            )
        )

        def masks() -> Array:
            return block_masks(
                cache.order >= 0 if live is None else (cache.order >= 0) & live[cache.order]
            )

        return DtwScanner(self, cache, memoize(data.memo, key, masks, live), live_rows.lengths())


@dataclass(frozen=True)
class DtwScanner(Scanner[Prepared]):
    bound_measure: BoundDTW
    cache: DtwCache
    alive: Array
    lengths: Lengths

    divisible = True

    def seconds(self, longest_query: int) -> float:
        items, steps, _, _ = self.lengths
        return 2e-5 + items * self.bound_measure.pair_seconds(longest_query, steps // items) / 2

    def scan(self, queries: Prepared, state: SearchState, share: tuple[int, int]) -> Array:
        (topk, k, counts, _), bound_measure = state, self.bound_measure
        return search_dtw(
            self.cache,
            self.alive,
            bound_measure.band_cells,
            bound_measure.lockstep,
            share,
            queries,
            topk,
            k,
            counts,
        )
