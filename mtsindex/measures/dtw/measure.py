"""Dynamic time warping inside a band, and Euclidean distance, which is DTW with no warping."""

import dataclasses
from dataclasses import dataclass

from mtsindex.errors import InputError
from mtsindex.index.vptree import block_masks
from mtsindex.measures.base import Matcher, Measure, Progress, Scanner, cache_key
from mtsindex.measures.dtw import cache as dtw_index
from mtsindex.measures.dtw.band import Band, BandOption, cells, check_cells, checked_band, window_of
from mtsindex.measures.dtw.cache import DtwView
from mtsindex.measures.dtw.distance import dtw_pairs, euclidean_pairs, refine_euclidean
from mtsindex.measures.dtw.search import search_dtw
from mtsindex.measures.options import checked_length
from mtsindex.measures.segment_data import Corpus, Lengths, Members, Source
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.memoize import recall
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

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("band", checked_band(self.band))
        self._set("length", checked_length(self.length))
        if isinstance(self.band, Band) and self.length not in (None, len(self.band)):
            raise InputError(
                f"The band has {len(self.band)} steps, but length is {self.length!r}. "
                "Leave length out: a Band sets its own."
            )

    def bind(self, corpus: Corpus) -> "WarpMatcher":
        length = len(self.band) if isinstance(self.band, Band) else self.length
        return _bind(self, corpus, length, self.band)


@dataclass(frozen=True, repr=False)
class Euclidean(Measure):
    """The root of Σ ‖xᵢ − yᵢ‖², after resampling to `length` steps: by default the items' mean."""

    length: int | str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("length", checked_length(self.length))

    def bind(self, corpus: Corpus) -> "WarpMatcher":
        return _bind(self, corpus, self.length or "mean", 0)


def _bind(
    measure: DTW | Euclidean, corpus: Corpus, length: int | str | None, band: BandOption
) -> "WarpMatcher":
    steps = (corpus.mean_length() if isinstance(length, str) else length) or 0
    fixed = dataclasses.replace(measure.by_position(corpus.layout), length=steps or measure.length)
    return WarpMatcher(fixed, corpus.layout, steps, band)


class WarpMatcher(Matcher[Prepared]):
    stages = ("piecewise", "lb_keogh")
    scans_exactly = False

    def __init__(self, measure: Measure, layout: Layout, length: int, band: BandOption) -> None:
        super().__init__(measure, layout, length)
        if length * self.channels > MAX_VALUES:
            raise InputError(
                f"length={length:,} gives series of more than {MAX_VALUES:,} values, which is the "
                "limit. Use a smaller length."
            )
        self.window, self.length = window_of(band), length
        self.own_length_window = None if length else self.window
        self.lockstep = bool(length) and not (self.window.radius or self.window.numerator)

    def check_lengths(self, left: tuple[int, int], right: tuple[int, int]) -> None:
        if self.lockstep:
            return
        if self.length:
            left = right = self.length, self.length
        for longer, (shortest, longest) in ((left[1], right), (right[1], left)):
            # A shorter partner has fewer rows but a wider band; the cells peak in between.
            peak = (longer + cells(self.window, longer, longer) // longer + 1) // 2
            check_cells(self.window, longer, min(max(peak, shortest), longest))

    def describe(self, series: Packed, rows: Array) -> Prepared:
        return prepare(series, rows, self.preparation_for(series))

    def distances(self, left: Prepared, i: Array, right: Prepared, j: Array) -> Array:
        if self.lockstep:
            return euclidean_pairs(left, i, right, j)
        return dtw_pairs(left, i, right, j, self.window)

    def refine(self, queries: Prepared, source: Source, found: Array) -> None:
        if self.lockstep:
            refine_euclidean(queries, source.series, self.preparation, found)
        else:
            super().refine(queries, source, found)

    def pair_seconds(self, left_steps: int, right_steps: int) -> float:
        size = cells(self.window, self.length or left_steps, self.length or right_steps)
        return 2e-8 + 5e-11 * size * (self.channels + 2)

    def open(self, members: Members, threads: int) -> "WarpScanner":
        (source, live), preparation = members, self.preparation
        everything = Members(source).lengths()
        if everything.shortest == everything.longest == self.length:  # one view serves both
            preparation = preparation._replace(length=0)
        key = cache_key(f"dtw{dtw_index.LAYOUT_VERSION}", preparation)
        view = dtw_index.from_arrays(
            source.derived(
                key,
                lambda append: dtw_index.write_view(source.series, preparation, threads, append),
            )
        )

        def masks() -> Array:
            return block_masks(
                view.order >= 0 if live is None else (view.order >= 0) & live[view.order]
            )

        return WarpScanner(self, view, recall(source.memo, key, masks, live), members.lengths())


@dataclass(frozen=True)
class WarpScanner(Scanner[Prepared]):
    matcher: WarpMatcher
    view: DtwView
    alive: Array
    lengths: Lengths

    divisible = True

    def seconds(self, longest_query: int) -> float:
        items, steps, _, _ = self.lengths
        return 2e-5 + items * self.matcher.pair_seconds(longest_query, steps // items) / 2

    def scan(self, queries: Prepared, progress: Progress, share: tuple[int, int]) -> Array:
        (best, k, counts, _), matcher = progress, self.matcher
        return search_dtw(
            self.view, self.alive, matcher.window, matcher.lockstep, share, queries, best, k, counts
        )
