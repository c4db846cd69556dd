"""What every measure provides, in three stages.

A `Measure` is the user's small immutable value. On a corpus it is a `BoundMeasure`, whose
weights and length are fixed, and which gives exact distances. A matcher opens a `Scanner` on each
segment, which finds the candidates for a batch of queries.
"""

import dataclasses
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from mtsindex.errors import InputError
from mtsindex.measures.dtw.cells import BandCells
from mtsindex.measures.options import checked_channels, checked_normalize, checked_scale
from mtsindex.measures.segment_data import Corpus, LiveRows, SegmentData
from mtsindex.runtime.arrays import Array
from mtsindex.series.inputs import Layout
from mtsindex.series.packed import Packed
from mtsindex.series.prepare import AS_GIVEN, CENTERED, STANDARDIZED, Preparation

Features = TypeVar("Features")

METHODS = ("auto", "tree", "scan")
_ALL_CHANNELS = np.empty(0, np.int64)
UNPREPARED = Preparation(_ALL_CHANNELS, np.empty(0), 0, AS_GIVEN)


@dataclass(frozen=True, kw_only=True, repr=False)
class Measure(ABC):
    """A definition of distance between two series.

    Every measure first prepares both series, in this order: it keeps `channels` (names or
    positions), divides each by its `scale`, resamples if it has a length, and applies `normalize`
    (True for mean 0 and deviation 1 in each channel, "center" for mean 0 alone).
    """

    channels: Sequence[int | str] | None = None
    scale: Sequence[Any] | Mapping[str, float] | Array | None = None
    normalize: bool | str = False

    # What this kind of measure can do. Code outside its folder asks these, and never for its class.
    least_channels: ClassVar[int] = 1
    symmetric: ClassVar[bool] = True  # whether d(a, b) always equals d(b, a)
    searches_windows: ClassVar[bool] = False  # whether `find` and `monitor` accept it
    aligns_steps: ClassVar[bool] = False  # whether it has a warping path, and can average series
    has_band: ClassVar[bool] = False  # whether it has a `band` that can be learned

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

    @abstractmethod
    def bind(self, corpus: Corpus) -> "BoundMeasure[Any]":
        """Fix whatever this measure takes from the data."""

    def by_position(self, layout: Layout) -> Self:
        """The same measure with channels as positions, and one divisor for each chosen channel."""
        if self.channels is None and self.scale is None:
            return self
        chosen = [_position(channel, layout) for channel in self.channels or range(layout.channels)]
        if len(set(chosen)) < len(chosen):
            raise InputError(f"channels={self.channels} has a channel twice. Give each once.")
        scale: Any = self.scale
        if scale is not None and isinstance(scale[0], tuple):
            named = {_position(name, layout): divisor for name, divisor in scale}
            scale = [named.get(channel, 1.0) for channel in range(layout.channels)]
        if scale is not None and len(scale) not in (layout.channels, len(chosen)):
            raise InputError(
                f"scale has {len(scale)} divisors, but there are {layout.channels} channels, of "
                f"which {len(chosen)} are used. Give one divisor for each."
            )
        if scale is not None and len(scale) > len(chosen):
            scale = [scale[channel] for channel in chosen]
        return dataclasses.replace(self, channels=self.channels and chosen, scale=scale)


def _position(channel: int | str, layout: Layout) -> int:
    if isinstance(channel, int):
        if not -layout.channels <= channel < layout.channels:
            raise InputError(
                f"There is no channel {channel}: positions go from 0 to {layout.channels - 1}."
            )
        return channel % layout.channels
    if layout.names is None:
        raise InputError(
            f"There is no channel named {channel!r}, because these channels have no names. "
            "Use positions, or give frames or channel_names= when adding."
        )
    if channel not in layout.names:
        raise InputError(f"There is no channel named {channel!r}. They are {list(layout.names)}.")
    return layout.names.index(channel)


def preparation_of(measure: Measure, layout: Layout, length: int = 0) -> Preparation:
    """The kernels' form of a measure that is already `by_position`."""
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

    topk: Array  # a row for each query (see kernels/best.py), of upper bounds: never answers
    k: int  # 0 for no limit on the number of answers
    counts: Array  # (query, stage) int64: the items that passed each of the matcher's stages
    method: str


class Scanner(ABC, Generic[Features]):
    """Finds candidates among the live items of one segment."""

    divisible: ClassVar[bool] = False  # whether `scan` can take a share of the items

    @abstractmethod
    def seconds(self, longest_query: int) -> float:
        """A rough time for one query if nothing can be pruned, from which work is cut up."""

    @abstractmethod
    def scan(self, queries: Features, state: SearchState, share: tuple[int, int]) -> Array:
        """CANDIDATE entries, among them every item within the final thresholds."""


class BoundMeasure(ABC, Generic[Features]):
    """A measure with nothing left open. `measure` reproduces it on any corpus."""

    stages: ClassVar[tuple[str, ...]]  # the bounds, in order; items that pass all are refined
    scans_exactly: ClassVar[bool]  # whether scanners give distances, or only lower bounds
    own_length_band: BandCells | None = None  # if it warps series at their own lengths

    def __init__(self, measure: Measure, layout: Layout, length: int = 0) -> None:
        self.measure, self.layout = measure, layout
        self.preparation = preparation_of(measure, layout, length)
        self.channels = len(self.preparation.channels) or layout.channels

    def preparation_for(self, series: Packed) -> Preparation:
        """A query may hold only the chosen channels."""
        if series.channels == self.layout.channels:
            return self.preparation
        return self.preparation._replace(channels=_ALL_CHANNELS)

    def route(self, method: str) -> str:
        """The method that answers when `method` is asked for."""
        return "scan"

    def check_lengths(self, left: tuple[int, int], right: tuple[int, int]) -> None:
        """Refuse pairs past a limit, given each side's shortest and longest series."""
        return

    @abstractmethod
    def features(self, series: Packed, rows: Array) -> Features:
        """What the distance needs of the series at `rows`, numbered from 0."""

    def stored_features(self, data: SegmentData, rows: Array) -> tuple[Features, Array]:
        """Features of a source's `rows`, and where each row is among them."""
        return self.features(data.series, rows), np.arange(len(rows))

    def stored_queries(self, data: SegmentData, rows: Array) -> Features:
        """The same numbered from 0, as scanners need them."""
        return self.stored_features(data, rows)[0]

    @abstractmethod
    def distances(self, left: Features, i: Array, right: Features, j: Array) -> Array:
        """The float64 distance of each pair (i[n], j[n]). Runs of equal `i` are fastest."""

    def refine(self, queries: Features, data: SegmentData, found: Array) -> None:
        """Give each CANDIDATE entry its distance."""
        items, places = self.stored_features(data, found["row"].copy())
        found["distance"] = self.distances(queries, found["query"].copy(), items, places)

    @abstractmethod
    def pair_seconds(self, left_steps: int, right_steps: int) -> float:
        """A rough time for one distance."""

    @abstractmethod
    def open(self, live_rows: LiveRows, threads: int) -> Scanner[Features]:
        """A scanner on at least one item. The first for a segment may build a cache."""
