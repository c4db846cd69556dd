"""The three classes that a measure implements. search/driver.py runs them.

- `Measure` is the small immutable value that users pass, such as `DTW(band=5)`.
- `BoundMeasure` is a measure whose data-dependent parameters, such as Eros's weights or a mean
  length, have been fixed for a corpus. It computes exact distances.
- `Scanner` finds a query's candidates in one segment. The default one computes every distance, so
  a measure needs its own only to use an index or lower bounds.

custom.py is the smallest complete measure.
"""

import dataclasses
import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Self, TypeVar, cast

import numpy as np

from mtsindex.errors import InputError, InputTypeError, option
from mtsindex.measures.contributions import Contributions, by_swapping
from mtsindex.measures.copies import groups_of, prepared_contents
from mtsindex.measures.options import (
    checked_channels,
    checked_normalize,
    checked_scale,
    in_positions,
    plain_option,
)
from mtsindex.measures.scaling import auto_divisors, moment_sums
from mtsindex.measures.segment_data import Lengths, LiveRows, SegmentData, mean_length
from mtsindex.measures.topk import CANDIDATE, keep_nearest
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.series.inputs import Layout
from mtsindex.series.inputs.layout import MAX_VALUES
from mtsindex.series.packed import Packed, pack
from mtsindex.series.prepare import AS_GIVEN, CENTERED, STANDARDIZED, Preparation, prepare

if TYPE_CHECKING:
    from mtsindex.measures.joins import Join
    from mtsindex.measures.windows import WindowFilter

Features = TypeVar("Features")
AnyMeasure = TypeVar("AnyMeasure", bound="Measure")

METHODS = ("auto", "tree", "scan")
PREPARED_VALUES = 2**20  # that a search holds at a time on each thread
_ALL_CHANNELS = np.empty(0, np.int64)
UNPREPARED = Preparation(_ALL_CHANNELS, np.empty(0), 0, AS_GIVEN)


class Summary(NamedTuple):
    """All that a measure may take from a corpus. It is small, so Dask workers can send it."""

    layout: Layout
    threads: int = 1
    mean_length: int | None = None  # None if there are no items
    statistics: Sequence[Any] = ()  # `Measure.statistics` of each segment

    def steps(self, length: int | str | None) -> int:
        """A `length` option as a number of steps, where 0 means no resampling."""
        return (self.mean_length if isinstance(length, str) else length) or 0


class FitOptions(NamedTuple):
    """The options of `learn_measure` that a measure was fitted with."""

    labels: bool
    group: str | None
    where: str  # the filter as JSON: see database/saved_filters.py
    channels: tuple[int, ...] | None  # positions
    seed: int


@dataclass(frozen=True, kw_only=True, repr=False)
class Measure(ABC):
    """A definition of distance between two series.

    Every measure first prepares both series, in this order: it keeps `channels` (names or
    positions), divides each by its `scale`, resamples if it has a length, and applies `normalize`
    (True for mean 0 and deviation 1 in each channel, "center" for mean 0 alone). With
    `scale="auto"`, each channel is divided by about its deviation over all the items.

    >>> db.search(series[0], measure=mts.DTW(channels=[0, 2], normalize=True)).measure
    DTW(channels=(0, 2), normalize=True)
    """

    channels: Sequence[int | str] | None = None
    scale: str | Sequence[Any] | Mapping[str, float] | Array | None = None
    normalize: bool | str = False

    # What this kind of measure can do. Other code tests these, and never uses isinstance.
    least_channels: ClassVar[int] = 1
    symmetric: ClassVar[bool] = True  # whether d(a, b) always equals d(b, a)
    searches_windows: ClassVar[bool] = False  # whether `find` and `monitor` accept it
    joins_windows: ClassVar[bool] = False  # whether `motifs` and `discords` accept it
    aligns_steps: ClassVar[bool] = False  # whether it has a warping path, and can average series
    has_band: ClassVar[bool] = False  # whether it has a `band` that can be learned
    has_vectors: ClassVar[bool] = False  # whether it is Euclidean on short float32 features
    has_json: ClassVar[bool] = True  # whether its options are plain values, each with a default
    thread_safe: ClassVar[bool] = True  # whether one query may compute on several threads

    def __post_init__(self) -> None:
        self._set("channels", checked_channels(self.channels))
        self._set("scale", checked_scale(self.scale))
        self._set("normalize", checked_normalize(self.normalize))

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        fields = sorted(dataclasses.fields(self), key=lambda field: bool(field.kw_only))
        values = [(field, getattr(self, field.name)) for field in fields]
        options = (f"{field.name}={value!r}" for field, value in values if value != field.default)
        return f"{type(self).__name__}({', '.join(options)})"

    @property
    def fit_options(self) -> FitOptions | None:
        """None, unless it was fitted to items. It then does too well on those items, so whatever
        scores it must fit it again without the queries: see learn/embedding/learner.py."""
        return None

    def statistics(self, rows: LiveRows, layout: Layout, threads: int) -> Any:
        """What `bind` needs from one segment's items, or None. It must be small, and pickle.

        If there is any, evaluation binds the measure again for each query, without that query.
        """
        return None

    @abstractmethod
    def bind(self, summary: Summary) -> "BoundMeasure[Any]":
        """Fix the parameters that depend on the data."""

    @classmethod
    def usual_forms(cls, channels: int, lengths_differ: bool) -> list[Self]:
        """What `compare` tries, simplest first. It also tries the first with scaled channels."""
        return [cls(), cls(normalize=True)] if channels > 1 or cls.aligns_steps else [cls()]

    def to_options(self) -> dict[str, Any]:
        """The options as JSON values."""
        return {x.name: plain_option(getattr(self, x.name)) for x in dataclasses.fields(self)}

    @classmethod
    def from_options(cls, options: dict[str, Any]) -> Self:
        """The inverse of `to_options`."""
        return cls(**options)

    def to_bytes(self) -> bytes:
        """The form in which any measure is stored. `registry.measure_from_bytes` reads it."""
        return json.dumps(self.to_json()).encode()

    def to_json(self) -> dict[str, Any]:
        """The class name and the options, for a measure that `has_json`."""
        if not self.has_json:
            raise InputTypeError(
                f"{self!r} cannot be saved as JSON, which cannot hold a function or fitted arrays."
            )
        return {"name": type(self).__name__} | self.to_options()

    def by_position(self, layout: Layout) -> Self:
        """The same measure with channels as positions, and one divisor for each chosen channel."""
        if self.channels is None and self.scale is None:
            return self
        channels, scale = in_positions(self.channels, self.scale, layout)
        return dataclasses.replace(self, channels=channels, scale=scale)


def preparation_of(measure: Measure, layout: Layout, length: int = 0) -> Preparation:
    """The measure's preparation in the form that kernels take. Refuses too few channels."""
    measure = measure.by_position(layout)
    if (len(measure.channels or ()) or layout.channels) < measure.least_channels:
        dtw, euclidean = (option("measure", x, text=f"mts.{x}()") for x in ("DTW", "Euclidean"))
        raise InputError(
            f"{type(measure).__name__} compares how channels vary together, so it cannot "
            "tell series of one channel apart. Use " + dtw + " or " + euclidean + "."
        )
    chosen, scale = measure.channels or (), np.array(measure.scale or (), np.float64)
    if len(chosen) == layout.channels and len(scale):  # a full list of divisors is by position
        scale = scale[np.array(chosen)]
    if list(chosen) == list(range(layout.channels)):
        chosen = ()
    normalize = {False: AS_GIVEN, "center": CENTERED, True: STANDARDIZED}[measure.normalize]
    return Preparation(np.array(chosen, np.int64), scale, length, normalize)


def cache_key(kind: str, preparation: Preparation) -> str:
    """A name for the arrays of this kind that derive from series prepared in this way."""
    channels, scale, length, normalize = preparation
    options = repr((channels.tolist(), scale.tolist(), length, normalize))
    return f"{kind}-{hashlib.sha256(options.encode()).hexdigest()[:24]}"


class SearchState(NamedTuple):
    """The state of a batch of queries, which passes from one scanner to the next."""

    topk: Array  # a row for each query (see topk.py); it holds upper bounds, not answers
    k: int  # 0 for no limit on the number of answers
    counts: Array  # (query, stage) int64: the items that passed each of the measure's `stages`
    method: str


class Corpus(NamedTuple):
    """The items from which a measure takes its parameters: a database, or a loose collection."""

    parts: Sequence[LiveRows]
    layout: Layout
    threads: int = 1

    def scaled(self, measure: AnyMeasure) -> AnyMeasure:
        """The measure with divisors in place of `scale="auto"`, as `summary` needs it."""
        if measure.scale != "auto":
            return measure
        sums = [moment_sums(part, self.threads) for part in self.parts]
        return dataclasses.replace(measure, scale=auto_divisors(sums, self.layout.channels))

    def summary(self, measure: Measure) -> Summary:
        statistics = [measure.statistics(part, self.layout, self.threads) for part in self.parts]
        lengths = (part.lengths() for part in self.parts)
        return Summary(self.layout, self.threads, mean_length(lengths), statistics)

    def bind(self, measure: Measure) -> "BoundMeasure[Any]":
        measure = self.scaled(measure)
        return measure.bind(self.summary(measure))


class Scanner(ABC, Generic[Features]):
    """Finds candidates among the live items of one segment."""

    divisible: ClassVar[bool] = True  # whether `scan` can take a share of the items
    is_exact: ClassVar[bool] = False  # True if it gives distances where the measure gives bounds

    @abstractmethod
    def seconds(self, longest_query: int) -> float:
        """A rough time for one query if nothing can be pruned. The driver sizes its tasks by it."""

    @abstractmethod
    def scan(self, queries: Features, state: SearchState, share: tuple[int, int]) -> Array:
        """CANDIDATE entries that include every item within the final thresholds.

        The items are cut into `share[1]` shares, and this call takes number `share[0]`. It may
        stop early once it has more entries than `most_candidates` in topk.py allows.
        """


class BoundMeasure(ABC, Generic[Features]):
    """A measure whose parameters are all fixed. `measure` gives the same distances on any corpus.

    `Features` is what it computes of each series: by default, the prepared values.
    """

    stages: ClassVar[tuple[str, ...]] = ()  # the names of the scanner's lower bounds, in order
    scans_exactly: ClassVar[bool] = True  # False if the scanner gives only lower bounds
    has_tree: ClassVar[bool] = False  # whether the scanner heeds `method`
    prefers_similar_lengths = False  # whether `distances` is faster on pairs sorted by length
    tile_columns = 256  # the best width for a tile of a matrix of distances

    def __init__(self, measure: Measure, summary: Summary, length: int = 0) -> None:
        self.measure, self.layout = measure.by_position(summary.layout), summary.layout
        self.preparation = preparation_of(self.measure, self.layout, length)
        self.channels = len(self.preparation.channels) or self.layout.channels
        self.threads = summary.threads if measure.thread_safe else 1
        if length * self.channels > MAX_VALUES:
            raise InputError(
                option("length", length, text=f"length={length:,}")
                + f" gives series of more than {MAX_VALUES:,} values, which is the limit. "
                "Use a smaller length."
            )

    @abstractmethod
    def distances(self, left: Features, i: Array, right: Features, j: Array) -> Array:
        """The float64 distance of each pair (i[n], j[n]). Runs of equal `i` are fastest."""

    @abstractmethod
    def pair_seconds(self, left_steps: int, right_steps: int) -> float:
        """A rough time for one distance."""

    def preparation_for(self, series: Packed) -> Preparation:
        """`preparation`, adjusted for a query that holds only the chosen channels."""
        if series.channels == self.layout.channels:
            return self.preparation
        return self.preparation._replace(channels=_ALL_CHANNELS)

    def check_lengths(self, left: tuple[int, int], right: tuple[int, int]) -> None:
        """Refuse pairs past a limit, given each side's shortest and longest series."""
        return

    def features(self, series: Packed, rows: Array) -> Features:
        """The features of the series at `rows`, numbered from 0."""
        return cast(Features, prepare(series, rows, self.preparation_for(series)))

    def stored_features(self, data: SegmentData, rows: Array) -> tuple[Features, Array]:
        """Features that include those of a segment's `rows`, and each row's number among them."""
        return self.features(data.series, rows), np.arange(len(rows))

    def stored_queries(self, data: SegmentData, rows: Array) -> Features:
        """The features of a segment's `rows`, numbered from 0, so that they can be queries."""
        return self.stored_features(data, rows)[0]

    def refine(self, queries: Features, data: SegmentData, found: Array) -> None:
        """Give each CANDIDATE entry its exact distance."""
        items, places = self.stored_features(data, found["row"].copy())
        found["distance"] = self.distances(queries, found["query"].copy(), items, places)

    def scanner(self, rows: LiveRows) -> Scanner[Features]:
        """A scanner on at least one item. The first one for a segment may build a cache."""
        return _FullScan(self, rows)

    def cache_bytes(self, items: int) -> int:
        """The least that the scanners' caches take if the measure resamples this many items."""
        return 0

    def copy_groups(self, data: SegmentData) -> Array:
        """A number for each row. Rows with equal numbers are at one distance from any query."""
        key = cache_key("copies", self.preparation)
        return groups_of(data, key, prepared_contents(data, self.preparation))

    def window_filter(self, pattern: Packed) -> "WindowFilter":
        """The lower bounds for `find`. Only a measure that `searches_windows` implements this."""
        raise NotImplementedError

    def window_joins(self, steps: int) -> "list[Join]":
        """The bounds for `motifs` and `discords`: the fastest, and then any that are tighter."""
        raise NotImplementedError

    def contributions(self, query: Array, item: Array) -> Contributions:
        """What accounts for the distance of two unprepared series. A sum should give its terms."""
        return by_swapping(self, query, item)

    def pair_features(self, query: Array, item: Array) -> Features:
        """The features of two unprepared series, as rows 0 and 1."""
        return self.features(pack([query, item], query.shape[1]), np.arange(2))

    def pair_distance(self, query: Array, item: Array) -> float:
        """The distance of two unprepared series."""
        pair = self.pair_features(query, item)
        return float(self.distances(pair, np.array([0]), pair, np.array([1]))[0])

    def covering_measure(self, variants: Sequence[Self]) -> tuple[Self, float] | None:
        """Optional, to speed up evaluation: one measure to search with in place of `variants`.

        Those were bound to other corpora, and must share its features. Returns (covering, factor),
        such that covering's distance is at most factor times each variant's.
        """
        return None

    def nearest_pairs_seconds(self, lengths: Lengths, k: int) -> float:
        """Optional, to speed up `pairs(k=)`: what `nearest_pairs` costs for each item, besides the
        distances. It is used if a search spends more on those. Infinite if unsupported."""
        return np.inf

    def nearest_pairs(self, series: Features, k: int, within: float) -> tuple[Array, Array] | None:
        """Pairs (i, j), each in one order only, that include each series' k nearest `within` that
        distance, and all that tie with them. None if there are too many."""
        raise NotImplementedError

    def bound_near_pairs(self, series: Packed, radii: Array, take: Callable[..., None]) -> bool:
        """Optional, to speed up evaluation; False if unsupported. For each pair within the radius
        of either series, calls `take(i, j, low, high)` with bounds on its distance."""
        return False


@dataclass(frozen=True)
class _FullScan(Scanner[Features]):
    """Computes the distance to every item, preparing a few megabytes of them at a time."""

    bound_measure: BoundMeasure[Features]
    live_rows: LiveRows

    def seconds(self, longest_query: int) -> float:
        items, steps, _, _ = self.live_rows.lengths()
        return items * self.bound_measure.pair_seconds(longest_query, steps // items)

    def scan(self, queries: Features, state: SearchState, share: tuple[int, int]) -> Array:
        bound_measure, data = self.bound_measure, self.live_rows.data
        rows, kept = share_of(self.live_rows.rows(), share), [np.empty(0, CANDIDATE)]
        steps = np.maximum(data.lengths()[rows], bound_measure.preparation.length)
        for batch in parallel.split_by_cost(rows, steps, PREPARED_VALUES / bound_measure.channels):
            items, places = bound_measure.stored_features(data, batch)
            for query in range(len(state.topk)):
                found = np.empty(len(batch), CANDIDATE)
                found["query"], found["row"] = query, batch
                own = np.full(len(batch), query)
                found["distance"] = bound_measure.distances(queries, own, items, places)
                kept.append(found[: keep_nearest(found, state.topk, state.k)].copy())
        return np.concatenate(kept)


def share_of(rows: Array, share: tuple[int, int]) -> Array:
    """Run number `share[0]` of `share[1]` equal runs."""
    return rows[len(rows) * share[0] // share[1] : len(rows) * (share[0] + 1) // share[1]]
