"""The three kinds of merge: the rows that each writes, and what it changes in the catalog.

schedule.py chooses them, and maintainer.py runs them. Other writes go on meanwhile, so `apply`
carries over what they deleted or updated. None can seal or merge, so no row moves.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from itertools import pairwise
from typing import Any, cast

import numpy as np

from mtsstore.arrays import Array
from mtsstore.catalog.contents import Contents
from mtsstore.catalog.opened import OpenContents, RowSet
from mtsstore.fields.ids import Id
from mtsstore.fields.updates import FieldUpdate, Updates, pack_updates, set_entries, unpack_updates
from mtsstore.limits import CHUNK_BYTES
from mtsstore.segments.build import BuiltSegment
from mtsstore.segments.copying import Rewriter, live_rows, rewritten, stored_columns
from mtsstore.segments.extended import ExtendedItem
from mtsstore.segments.rows import Rows
from mtsstore.segments.segment import Part, SegmentInfo
from mtsstore.segments.unsealed import UnsealedRow, to_rows


class Merge(ABC):
    is_tail = False  # whether it makes tail segments

    def __init__(self, opened: OpenContents, source: RowSet) -> None:
        self.opened, self.source = opened, source

    @abstractmethod
    def rows(self, rewriter: Rewriter) -> Iterator[Rows]: ...

    @abstractmethod
    def apply(self, now: OpenContents, built: Sequence[BuiltSegment]) -> Contents: ...

    def _source_rows(self, rewriter: Rewriter) -> Iterator[Rows]:
        contents, parts = self.opened.contents, self.opened.all_parts
        for name in self.source.rows:
            yield from live_rows(parts[name], rewriter)
        if self.source.serials:
            yield to_rows([contents.unsealed[x] for x in self.source.serials], contents.dtypes)

    def _still_live(self, now: OpenContents) -> Array:
        """A flag for each row of the source."""
        parts = now.all_parts
        flags = [
            parts[name].live_mask()[rows] if name in parts else np.zeros(len(rows), bool)
            for name, rows in self.source.rows.items()
        ]
        unsealed = np.array([each in now.contents.unsealed for each in self.source.serials], bool)
        return np.concatenate([*flags, unsealed])

    def _remaining_source(self, now: OpenContents) -> RowSet:
        rows = {name: at for name, at in self.source.rows.items() if name in now.contents.segments}
        return RowSet(rows, [x for x in self.source.serials if x in now.contents.unsealed])

    def _with_built(
        self, contents: Contents, built: Sequence[BuiltSegment], live: Array
    ) -> Contents:
        segments, start = dict(contents.segments), 0
        for each in built:
            if live[start : start + each.rows].any():
                info = SegmentInfo(each.rows, each.size, None, self.is_tail)
                segments[each.name] = info.with_live(live[start : start + each.rows])
            start += each.rows
        return contents._replace(segments=segments)

    def _with_late_updates(
        self, contents: Contents, now: OpenContents, built: Sequence[BuiltSegment]
    ) -> Contents:
        """For a merge whose new rows are those of the source, in order."""
        segments, end = dict(contents.segments), 0
        for each in built:
            updates: Updates = {}
            first, end = -end, end + each.rows  # where the source begins, as a row of `each`
            for name, rows in self.source.rows.items():
                info = now.contents.segments.get(name)
                if info and info.updates != self.opened.contents.segments[name].updates:
                    at = first + np.arange(len(rows))
                    inside = (at >= 0) & (at < each.rows)
                    for field, (entries, choices) in unpack_updates(info.updates).items():
                        late = FieldUpdate(entries, choices[rows[inside]])
                        set_entries(updates, field, each.rows, at[inside], late)
                first += len(rows)
            if each.name in segments:
                segments[each.name] = segments[each.name]._replace(updates=pack_updates(updates))
        return contents._replace(segments=segments)


def _source(
    parts: dict[str, Part], names: Container[str], unsealed: dict[int, UnsealedRow]
) -> RowSet:
    """A damaged row stays unsealed, as do later rows of its item, which must keep their order."""
    rows = {name: np.flatnonzero(part.live_mask()) for name, part in parts.items() if name in names}
    damaged = {row.id for row in unsealed.values() if row.is_damaged}
    return RowSet(rows, [serial for serial, row in unsealed.items() if row.id not in damaged])


class ItemMerge(Merge):
    """The live rows of these segments, and with `seal` the unsealed items, become new segments."""

    def __init__(self, opened: OpenContents, names: Container[str], seal: bool) -> None:
        unsealed = opened.unsealed(tails=False) if seal else {}
        super().__init__(opened, _source(opened.parts, names, unsealed))

    def rows(self, rewriter: Rewriter) -> Iterator[Rows]:
        return self._source_rows(rewriter)

    def apply(self, now: OpenContents, built: Sequence[BuiltSegment]) -> Contents:
        contents = now.without_rows(self._remaining_source(now))
        contents = self._with_built(contents, built, self._still_live(now))
        return self._with_late_updates(contents, now, built)


class TailMerge(Merge):
    """The newest tail segments, or the unsealed tail rows, become one row for each item."""

    is_tail = True

    def __init__(self, opened: OpenContents, names: Container[str], seal: bool) -> None:
        unsealed = opened.unsealed(tails=True) if seal else {}
        super().__init__(opened, _source(opened.tails, names, unsealed))

    def rows(self, rewriter: Rewriter) -> Iterator[Rows]:
        pieces: dict[Id, dict[str, list[Any]]] = {id: defaultdict(list) for id in self._ids()}
        for rows in self._source_rows(stored_columns):  # a tail row cannot be derived again
            ids = cast(Array, rows.ids).tolist()
            for name, (data, offsets) in rows.columns.items():
                for id, (start, stop) in zip(ids, pairwise(offsets.tolist()), strict=True):
                    pieces[id][name].append(data[start:stop])
        joined, nbytes = [], 0
        for count, (id, columns) in enumerate(pieces.items(), 1):
            joined.append(UnsealedRow(id, [], {x: b"".join(columns[x]) for x in columns}))
            nbytes += joined[-1].nbytes
            if nbytes > CHUNK_BYTES or count == len(pieces):
                yield to_rows(joined, self.opened.contents.dtypes)
                joined, nbytes = [], 0

    def apply(self, now: OpenContents, built: Sequence[BuiltSegment]) -> Contents:
        # An item's tail rows are deleted together, so any one of them speaks for the rest.
        live = dict(zip(self._ids(), self._still_live(now).tolist(), strict=True))
        contents = now.without_rows(self._remaining_source(now))
        return self._with_built(contents, built, np.array(list(live.values())))

    def _ids(self) -> Iterator[Id]:
        """The id of each row of the source."""
        for name, rows in self.source.rows.items():
            yield from self.opened.tails[name].segment.ids_at(rows).tolist()
        yield from (self.opened.contents.unsealed[serial].id for serial in self.source.serials)


class Fold(Merge):
    """An extended item's own row and tail rows, if they are sealed, become one ordinary row."""

    def __init__(self, opened: OpenContents) -> None:
        super().__init__(opened, RowSet(opened.with_sealed_tails().rows, []))

    def rows(self, rewriter: Rewriter) -> Iterator[Rows]:
        contents, tails = self.opened.contents, self.opened.tails.values()
        for part in self.opened.all_parts.values():
            part.segment.file.forget_checks()
        for name, rows in self.source.rows.items():
            segment = self.opened.parts[name].segment
            for id, row in zip(segment.ids_at(rows).tolist(), rows.tolist(), strict=True):
                stored = [(x.segment, at) for x in tails if (at := x.row_of(id)) is not None]
                item = ExtendedItem(id, [(segment, row), *stored], [], contents.dtypes)
                yield rewritten(item, 0, rewriter)

    def apply(self, now: OpenContents, built: Sequence[BuiltSegment]) -> Contents:
        ids = np.concatenate([each.ids for each in built if each.ids is not None])
        sealed_tails = RowSet(now.tail_rows(ids).rows, [])
        contents = now.without_rows(self._remaining_source(now).joined(sealed_tails))
        contents = self._with_built(contents, built, self._still_live(now))
        return self._with_late_updates(contents, now, built)
