"""The items that a measure works on: a segment (database/columns.py) or a loose collection."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mtsindex.runtime.arrays import Array, frozen
from mtsindex.runtime.memoize import memoize
from mtsindex.series.eigenpairs import Eigenpairs
from mtsindex.series.packed import Packed

Append: TypeAlias = Callable[[str, Array], None]
Derive: TypeAlias = Callable[[str, Callable[[Append], None]], Mapping[str, Array]]


@dataclass(frozen=True, eq=False)
class SegmentData:
    """One segment's items, or a loose collection, with what has been computed from them."""

    series: Packed
    eigenpairs: Eigenpairs | None = None  # of the series as they are
    index: Any = None  # the one stored in the segment, if any; database/columns.py reads it
    cache: Derive | None = None  # the segment's cache of derived arrays; None keeps them in `memo`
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
    """Some of a segment's items. `live` is a flag for each row, or None for all of them."""

    data: SegmentData
    live: Array | None = None

    def rows(self) -> Array:
        return np.arange(self.data.series.items) if self.live is None else np.flatnonzero(self.live)

    def lengths(self) -> Lengths:
        def summarize() -> Lengths:
            lengths = self.data.lengths()[slice(None) if self.live is None else self.live]
            if not len(lengths):
                return Lengths(0, 0, 0, 0)
            return Lengths(len(lengths), int(lengths.sum()), int(lengths.min()), int(lengths.max()))

        return memoize(self.data.memo, "live lengths", summarize, self.live)


def mean_length(parts: Iterable[Lengths]) -> int | None:
    """Halves round up. None if there are no items."""
    items = steps = 0
    for each in parts:
        items, steps = items + each.items, steps + each.steps
    return (2 * steps + items) // (2 * items) if items else None
