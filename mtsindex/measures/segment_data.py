"""The items that a measure works on: a segment (database/stored.py) or a loose collection."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mtsindex.runtime.arrays import Array
from mtsindex.runtime.memoize import cached_property, memoize
from mtsindex.series.eigenpairs import Eigenpairs
from mtsindex.series.packed import Packed

Append: TypeAlias = Callable[[str, Array], None]


class SegmentData:
    """A loose collection, with what has been computed from it. Subclasses read a stored segment.

    Those check `series` against its checksums on first use, so read it only for its values.
    """

    def __init__(self, series: Packed) -> None:
        self._series, self.items, self.channels = series, series.items, series.channels
        self.memo: dict[Any, Any] = {}

    @cached_property
    def series(self) -> Packed:
        return self._series

    @cached_property
    def eigenpairs(self) -> Eigenpairs | None:
        """Those of the series as they are, if they are stored."""
        return None

    @cached_property
    def index(self) -> Any:
        """The Eros index, if one is stored."""
        return None

    def derived(self, key: str, build: Callable[[Append], None]) -> Mapping[str, Array]:
        """The arrays that `build` appends piece by piece, made once for each `key`."""
        return memoize(self.memo, ("derived", key), lambda: _collected(build))

    def lengths(self) -> Array:
        return memoize(self.memo, "lengths", self.series.lengths)


def _collected(build: Callable[[Append], None]) -> dict[str, Array]:
    pieces: dict[str, list[Array]] = defaultdict(list)
    build(lambda name, piece: pieces[name].append(piece))
    return {name: np.concatenate(each) for name, each in pieces.items()}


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
        return np.arange(self.data.items) if self.live is None else np.flatnonzero(self.live)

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
