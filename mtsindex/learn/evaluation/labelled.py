"""Reads the labels and groups of one snapshot. Every evaluation starts from `LabelledItems`."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from mtsindex.database import Database
from mtsindex.database.handle import open
from mtsindex.database.searching import Where, read_corpus
from mtsindex.errors import InputError, InputTypeError, option
from mtsindex.measures.base import Corpus, Measure
from mtsindex.measures.registry import measure_or_default
from mtsindex.measures.segment_data import LiveRows, SegmentData
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array, frozen, offsets_of
from mtsindex.search.merge import by_id
from mtsindex.series.inputs.options import must_be, one_of, whole_number
from mtsindex.series.packed import Packed, pack, pack_one

MISSING = -1  # the code of an item that has no label, or no value in a field
_GROUP, _WHERE = option("group="), option("where=")
_MOST_UNSAMPLED, _SAMPLE = 3_000, 1_000  # queries="auto": all of up to 3,000, else a sample
ROWS_AT_A_TIME = 4_096  # whose labels or metadata are decoded together


class PositionsByCode:
    """`self[code]` lists the positions that have a code, such as the items of one class."""

    def __init__(self, codes: Array) -> None:
        self.sizes = np.bincount(codes[codes != MISSING])
        self._order = np.argsort(codes, kind="stable")[np.count_nonzero(codes == MISSING) :]
        self._starts = offsets_of(self.sizes)

    def __getitem__(self, code: int) -> Array:
        return self._order[self._starts[code] : self._starts[code + 1]]


def code_of(known: dict[Any, int], value: Any) -> int:
    """Equal values get equal codes, and a new one is added to `known`."""
    if value is None or value != value:
        return MISSING
    return known.setdefault((isinstance(value, bool), value), len(known))  # True is not 1


def classmates_outside(classes: Array, groups: Array) -> Array:
    """For each item, how many of its class are in other groups. Both codes are 0 or more."""
    keys = classes * (groups.max() + 1) + groups
    _, pair, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return np.asarray(np.bincount(classes)[classes] - sizes[pair])


def checked_choice(db: Any, group: Any, where: Where) -> tuple[Any, Corpus, Any]:
    """A snapshot, its corpus, and its parts that match `where`. At least one item does."""
    if not isinstance(db, Database):
        raise InputTypeError(
            f"Expected a database, not {type(db).__name__}. For arrays, first run "
            "db = mts.open(None); db.add(series, labels=labels)."
        )
    snapshot, corpus = read_corpus(db)
    parts = snapshot.select(where)
    if corpus is None or not snapshot.count:
        raise InputError("The database is empty. Add items first.")
    if not any(part.live is None or part.live.any() for part in parts):
        given = option("where", text=f"where={where!r}")
        raise InputError("No item matches " + given + f". The fields are {snapshot.fields()}.")
    if group is not None and not isinstance(group, str):
        raise InputTypeError(
            option("group") + f" must be the name of one of the metadata fields "
            f"{snapshot.fields()}, not {type(group).__name__}. Store each item's group with "
            "db.add(..., metadata=...)."
        )
    if group is not None and group not in (fields := snapshot.fields()):
        raise InputError(must_be("group", f"one of the metadata fields {fields}", group))
    return snapshot, corpus, parts


class LabelledItems:
    """Numbers the live items in order of id. That *position* indexes each of the per-item arrays.

    `segment_of` and `rows` say where an item is stored; `labels` and `groups` hold its codes.
    Without `group`, each item is its own group. Only `eligible` positions, which pass `where` and
    have a label, serve as queries and answers. An answer is *relevant* if it has the query's label
    and is outside its group; `relevant` counts those for each query.
    """

    def __init__(self, db: Database, group: str | None, where: Where) -> None:
        self.snapshot, corpus, selected = checked_choice(db, group, where)
        self.db, self.corpus, self.group = db, corpus, group
        self.segments = [part.segment for part in self.snapshot.parts]
        rows = [part.rows() for part in self.corpus.parts]
        self.segment_of, self.rows, self.ids = by_id(self.segments, rows)

        passes = np.ones(len(self.ids), bool)
        for segment, some in self.by_segment(np.arange(len(self.ids))):
            if (live := selected[segment].live) is not None:
                passes[some] = live[self.rows[some]]
        passing, known = np.flatnonzero(passes), dict[Any, int]()
        self.labels = np.full(len(self.ids), MISSING)
        for segment, batch in self.batches(passing, ROWS_AT_A_TIME):
            labels = self.segments[segment].labels_at(self.rows[batch])
            self.labels[batch] = [code_of(known, label) for label in labels]
        self.eligible = np.flatnonzero(self.labels != MISSING)
        self.unlabelled = len(passing) - len(self.eligible)
        self._check_labels(len(passing))
        self.where = where  # a filter that passes the eligible items
        if self.unlabelled:
            has_label = {"label": {"$in": [label for _, label in known]}}
            self.where = {"$and": [where, has_label]} if where else has_label
        self.groups = np.arange(len(self.ids)) if group is None else self._group_codes(group)
        self.by_label, self.by_group = PositionsByCode(self.labels), PositionsByCode(self.groups)
        self.eligible_rows = self.without(self.corpus.parts, np.flatnonzero(self.labels == MISSING))

        codes = self.labels[self.eligible], self.groups[self.eligible]
        self.relevant = np.zeros(len(self.ids), np.int64)
        self.relevant[self.eligible] = classmates_outside(*codes)
        if not self.relevant.any():
            raise InputError(
                "No label has two items, so no search can find a right answer. Labels must "
                "name classes, not single items or measurements."
                if group is None
                else f"No label occurs under two values of {group!r}, so with a group left out "
                "no search can find a right answer. Choose another field for " + _GROUP + "."
            )

    def _check_labels(self, passing: int) -> None:
        if not len(self.eligible):
            adding = option("labels", text="db.add(series, labels=...)")
            raise InputError(
                f"None of the {passing:,} items has a label, and labels are what tells right "
                "answers from wrong ones. Store them with " + adding + "."
            )
        if not self.labels.max():
            raise InputError(
                f"All {len(self.eligible):,} labelled items have the same label, so every answer "
                "would be right. At least two labels are needed."
            )

    def _group_codes(self, group: str) -> Array:
        (codes,) = self.field_codes([group], np.arange(len(self.ids)))
        if len(lacking := self.eligible[codes[self.eligible] == MISSING]):
            example = self.ids.item(lacking[0])
            raise InputError(
                f"{len(lacking):,} labelled items have no {group!r}, such as id {example!r}. "
                "Give them one, or leave them out with " + _WHERE + "."
            )
        return np.asarray(codes)

    def measure_or_default(self, measure: Measure | None) -> Measure:
        given = self.db.default_measure if measure is None else measure
        return measure_or_default(given, self.corpus.layout.channels)

    def uncached(self, hidden: Array) -> Self:
        """A copy for a measure that is used once, which stores no cache. Searches skip `hidden`."""
        items, unlabelled = copy.copy(self), np.flatnonzero(self.labels == MISSING)
        parts = [LiveRows(SegmentData(data.series), live) for data, live in self.corpus.parts]
        items.corpus = self.corpus._replace(parts=parts)
        items.eligible_rows = self.without(parts, np.append(unlabelled, hidden))
        return items

    def eligible_copy(self) -> "LabelledItems":
        """The eligible items alone, in memory and in the same order."""
        db, chosen = open(None, threads=self.corpus.threads), self.eligible
        metadata = [{"group": code} for code in self.groups[chosen].tolist()]
        db.add(self._series(chosen), labels=self.labels[chosen], metadata=metadata)
        return LabelledItems(db, "group", None)

    def field_codes(self, fields: Sequence[str], positions: Array) -> Array:
        """(field, position): equal values have equal codes. Only `positions` are read."""
        codes = np.full((len(fields), len(self.ids)), MISSING)
        known: list[dict[Any, int]] = [{} for _ in fields]
        for segment, batch in self.batches(positions, ROWS_AT_A_TIME):
            metadata = self.segments[segment].metadata_at(self.rows[batch])
            for at, field in enumerate(fields):
                codes[at, batch] = [code_of(known[at], each.get(field)) for each in metadata]
        return codes

    def by_segment(self, positions: Array) -> Iterator[tuple[int, Array]]:
        """Each segment's number, with those of `positions` that it stores."""
        segments = self.segment_of[positions]
        for segment in np.flatnonzero(np.bincount(segments)).tolist():
            yield segment, positions[segments == segment]

    def batches(self, positions: Array, size: int) -> Iterator[tuple[int, Array]]:
        for segment, some in self.by_segment(positions):
            for batch in parallel.in_batches(some, size):
                yield segment, batch

    def lengths(self) -> Array:
        lengths = np.empty(len(self.ids), np.int64)
        for segment, some in self.by_segment(np.arange(len(self.ids))):
            lengths[some] = self.corpus.parts[segment].data.lengths()[self.rows[some]]
        return lengths

    def positions_in(self, segment: int) -> Array:
        """The position of each live row of a segment."""
        positions = np.full(self.segments[segment].rows, MISSING)
        some = np.flatnonzero(self.segment_of == segment)
        positions[self.rows[some]] = some
        return positions

    def _series(self, positions: Array) -> list[Array]:
        places = zip(self.segment_of[positions], self.rows[positions].tolist(), strict=True)
        return [self.corpus.parts[at].data.series.series(row) for at, row in places]

    def packed(self, positions: Array) -> Packed:
        series = self._series(positions)
        return pack_one(series[0]) if len(series) == 1 else pack(series, series[0].shape[1])

    def without(self, parts: Sequence[LiveRows], positions: Array) -> list[LiveRows]:
        """`parts` less `positions`. Untouched parts keep their masks, and so their caches."""
        result = list(parts)
        for segment, some in self.by_segment(positions):
            data, live = parts[segment]
            mask = np.ones(data.items, bool) if live is None else live.copy()
            mask[self.rows[some]] = False
            result[segment] = LiveRows(data, frozen(mask))
        return result

    def only(self, positions: Array) -> list[LiveRows]:
        masks = [np.zeros(part.data.items, bool) for part in self.corpus.parts]
        for segment, some in self.by_segment(positions):
            masks[segment][self.rows[some]] = True
        parts = zip(self.corpus.parts, masks, strict=True)
        return [LiveRows(part.data, frozen(mask)) for part, mask in parts]


def sample_queries(positions: Array, queries: int | str, seed: int) -> Array:
    """Those of `positions` that the option `queries` asks for, in rising order."""
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    if isinstance(queries, str):
        one_of(option("queries") + ", unless it is a number,", queries, ["auto", "all"])
        everything = queries == "all" or len(positions) <= _MOST_UNSAMPLED
        queries = len(positions) if everything else _SAMPLE
    return np.sort(rng.permutation(positions)[: whole_number("queries", queries, 1)])
