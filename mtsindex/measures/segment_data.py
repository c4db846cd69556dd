"""The items that a measure works on, whether a database holds them or not."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mtsindex.measures.eros.index import ErosIndex
from mtsindex.runtime.arrays import Array, frozen
from mtsindex.runtime.memoize import memoize
from mtsindex.series.eigenpairs import Eigenpairs
from mtsindex.series.inputs import Layout
from mtsindex.series.packed import Packed

Append: TypeAlias = Callable[[str, Array], None]
Derive: TypeAlias = Callable[[str, Callable[[Append], None]], Mapping[str, Array]]


@dataclass(frozen=True, eq=False)
class SegmentData:
    """One segment's items, or a loose collection, with what has been computed from them."""

    series: Packed
    eigenpairs: Eigenpairs | None = None  # of the series as they are
    eros_index: ErosIndex | None = None
    cache: Derive | None = None
    memo: dict[Any, Any] = field(default_factory=dict)

    def derived(self, key: str, build: Callable[[Append], None]) -> Mapping[str, Array]:
        """The arrays that `build` appends piece by piece, made once for each `key`."""
        if self.cache is not None:
            return self.cache(key, build)
        return memoize(self.memo, key, lambda: _collected(build))

    def lengths(self) -> Array:
        return memoize(self.memo, "lengths", self.series.lengths)


def _collected(build: Callable[[Append], None]) -> dict[str, Array]:
    pieces: dict[str, list[Array]] = defaultdict(list)
    build(lambda name, piece: pieces[name].append(piece))
    return {name: frozen(np.concatenate(each)) for name, each in pieces.items()}


class Lengths(NamedTuple):
    items: int
    steps: int
    shortest: int
    longest: int


class LiveRows(NamedTuple):
    """Some of a source's items. `live` is a flag for each row, or None for all of them."""

    data: SegmentData
    live: Array | None = None

    def rows(self) -> Array:
        return np.arange(self.data.series.items) if self.live is None else np.flatnonzero(self.live)

    def lengths(self) -> Lengths:
        def measure() -> Lengths:
            lengths = self.data.lengths()[slice(None) if self.live is None else self.live]
            if not len(lengths):
                return Lengths(0, 0, 0, 0)
            return Lengths(len(lengths), int(lengths.sum()), int(lengths.min()), int(lengths.max()))

        return memoize(self.data.memo, "live lengths", measure, self.live)


class Corpus(NamedTuple):
    """The items from which a measure takes its weights and its mean length."""

    parts: Sequence[LiveRows]
    layout: Layout
    threads: int = 1

    def mean_length(self) -> int | None:
        """Halves round up. None if there are no items."""
        lengths = [part.lengths() for part in self.parts]
        items, steps = sum(each.items for each in lengths), sum(each.steps for each in lengths)
        return (2 * steps + items) // (2 * items) if items else None
