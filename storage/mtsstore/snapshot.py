"""The database at one moment."""

import pickle
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from mtsstore.arrays import frozen
from mtsstore.filters import parse
from mtsstore.ids import possible_ids
from mtsstore.segment import Part, Segment


def live_rows(part: Part) -> int:
    return part.segment.rows if part.live is None else int(np.count_nonzero(part.live))


def _narrow(parts: tuple[Part, ...], where: object) -> tuple[Part, ...]:
    if isinstance(where, Mapping) and not where:
        return parts
    matches = parse(where, parts)
    narrowed = []
    for part in parts:
        mask = matches(part.segment) if part.live is None else matches(part.segment) & part.live
        unchanged = np.count_nonzero(mask) == live_rows(part)
        narrowed.append(part if unchanged else Part(part.segment, frozen(mask)))
    return tuple(narrowed)


class Snapshot:
    """Immutable and self-contained: it stays usable after writes, compaction and closing."""

    def __init__(self, parts: Iterable[Part], properties: Mapping[str, Any]) -> None:
        self.parts = ordered = tuple(sorted(parts, key=live_rows, reverse=True))
        self.count = sum(map(live_rows, ordered))
        self.properties = properties
        self.memo: dict[Any, Any] = {}
        # A filter's pickle is a quick, exact key: it tells True from 1, and cannot be mutated.
        self._recent = lru_cache(maxsize=16)(lambda key: _narrow(ordered, pickle.loads(key)))

    def is_cut_short(self) -> bool:
        return any(part.segment.is_cut_short() for part in self.parts)

    def select(self, where: Mapping[str, Any] | None) -> tuple[Part, ...]:
        """`parts`, narrowed to the rows that match. A repeated filter gives the same tuple."""
        if where is None:
            return self.parts
        try:
            key = pickle.dumps(where)
        except (pickle.PicklingError, TypeError, AttributeError, RecursionError):
            return _narrow(self.parts, where)
        return self._recent(key)

    def locate(self, id: object) -> tuple[Segment, int] | None:
        """The segment and row of a live item."""
        if self.parts and len(ids := possible_ids([id], self.parts[0].segment.id_table.are_text)):
            for segment, live in self.parts:
                row = int(segment.id_table.find(ids)[0])
                if row >= 0 and (live is None or live[row]):
                    return segment, row
        return None

    def fields(self) -> list[str]:
        """The metadata fields in which some live item has a value, sorted."""
        names = {name for segment, live in self.parts for name in segment.field_table.names(live)}
        return sorted(names - {"label"})
