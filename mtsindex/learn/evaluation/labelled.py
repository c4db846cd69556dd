"""The labelled items of one snapshot, with the groups that are left out together."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mtsindex.database import Database
from mtsindex.database.searching import Where, read_corpus
from mtsindex.errors import InputError, InputTypeError, option
from mtsindex.measures.segment_data import LiveRows
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array, frozen, offsets_of
from mtsindex.search.merge import by_id
from mtsindex.series.inputs.options import one_of, whole_number
from mtsindex.series.packed import Packed, pack, pack_one

MISSING = -1
_LABELS = option("labels=")

_MOST_UNSAMPLED = 3_000
_SAMPLE = 1_000
_ROWS_AT_A_TIME = 4_096


class Buckets:
    """The positions that have each code."""

    def __init__(self, codes: Array) -> None:
        self.sizes = np.bincount(codes[codes != MISSING])
        self._order = np.argsort(codes, kind="stable")[np.count_nonzero(codes == MISSING) :]
        self._starts = offsets_of(self.sizes)

    def __getitem__(self, code: int) -> Array:
        return self._order[self._starts[code] : self._starts[code + 1]]


def _code(known: dict[Any, int], value: Any) -> int:
    if value is None or value != value:
        return MISSING
    return known.setdefault((isinstance(value, bool), value), len(known))  # as in filters


def classmates_outside(classes: Array, groups: Array) -> Array:
    """For each item, how many of its class are in other groups. Both codes are 0 or more."""
    keys = classes * (groups.max() + 1) + groups
    _, pair, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return np.asarray(np.bincount(classes)[classes] - sizes[pair])


class Labelled:
    """Every live item has a position, in order of id. Those that pass `where` and have a label
    are `judged`: they alone are queries and answers. Without `group`, each item is its own group.
    `owners` and `rows` say in which segment, and where in it, each position is stored.
    """

    def __init__(self, db: Database, group: str | None, where: Where) -> None:
        if not isinstance(db, Database):
            raise InputTypeError(
                f"Expected a database, not {type(db).__name__}. To evaluate arrays, first run "
                "db = mts.open(None); db.add(series, labels=labels)."
            )
        self.snapshot, corpus = read_corpus(db)
        selected = self.snapshot.select(where)
        if corpus is None or not self.snapshot.count:
            raise InputError("The database is empty. Add items with " + _LABELS + " first.")
        self.corpus, self.group = corpus, group
        self.segments = [part.segment for part in self.snapshot.parts]
        rows = [part.rows() for part in self.corpus.parts]
        self.owners, self.rows, self.ids = by_id(self.segments, rows)

        passes = np.ones(len(self.ids), bool)
        for owner, owned in self.by_owner(np.arange(len(self.ids))):
            if (live := selected[owner].live) is not None:
                passes[owned] = live[self.rows[owned]]
        passing, ids = np.flatnonzero(passes), self.ids
        self.labels = self._label_codes(passing)
        self.judged = np.flatnonzero(self.labels != MISSING)
        self.unlabelled = len(passing) - len(self.judged)
        self._check_labels(len(passing), where)
        self.groups = np.arange(len(ids)) if group is None else self._group_codes(group)
        self.by_label, self.by_group = Buckets(self.labels), Buckets(self.groups)
        self.answers = self.without(self.corpus.parts, np.flatnonzero(self.labels == MISSING))

        labels, groups = self.labels[self.judged], self.groups[self.judged]
        self.relevant = np.zeros(len(ids), np.int64)  # items with its label, outside its group
        self.relevant[self.judged] = classmates_outside(labels, groups)
        if not self.relevant.any():
            raise InputError(
                "No label has two items, so no search can find a right answer. Labels must "
                "name classes, not single items or measurements."
                if group is None
                else f"No label occurs under two values of {group!r}, so with a group left out "
                "no search can find a right answer. Choose another field for group=."
            )

    def _check_labels(self, passing: int, where: Where) -> None:
        if not passing:
            raise InputError(
                f"No item matches where={where!r}. The metadata fields are "
                f"{self.snapshot.fields()}."
            )
        if not len(self.judged):
            raise InputError(
                f"None of the {passing:,} items has a label, and labels are what tells right "
                "answers from wrong ones. Store them with "
                + option("labels", text="db.add(series, labels=...)")
                + "."
            )
        if not self.labels.max():
            raise InputError(
                f"All {len(self.judged):,} labelled items have the same label, so every answer "
                "would be right. At least two labels are needed."
            )

    def _label_codes(self, positions: Array) -> Array:
        codes, known = np.full(len(self.ids), MISSING), dict[Any, int]()
        for owner, chunk in self._chunks(positions):
            labels = self.segments[owner].labels_at(self.rows[chunk])
            codes[chunk] = [_code(known, label) for label in labels]
        return codes

    def _group_codes(self, group: str) -> Array:
        fields = self.snapshot.fields()
        if not isinstance(group, str):
            raise InputTypeError(
                f"group must be the name of one of the metadata fields {fields}, not "
                f"{type(group).__name__}. Store each item's group with db.add(..., metadata=...)."
            )
        if group not in fields:
            raise InputError(f"group must be one of the metadata fields {fields}, not {group!r}.")
        (codes,) = self.field_codes([group], np.arange(len(self.ids)))
        if len(lacking := self.judged[codes[self.judged] == MISSING]):
            raise InputError(
                f"{len(lacking):,} labelled items have no {group!r}, such as id "
                f"{self.ids.item(lacking[0])!r}. Give them one, or leave them out with where=."
            )
        return np.asarray(codes)

    def field_codes(self, fields: Sequence[str], positions: Array) -> Array:
        """(field, position): equal values have equal codes. Only `positions` are read."""
        codes = np.full((len(fields), len(self.ids)), MISSING)
        known: list[dict[Any, int]] = [{} for _ in fields]
        for owner, chunk in self._chunks(positions):
            metadata = self.segments[owner].metadata_at(self.rows[chunk])
            for at, field in enumerate(fields):
                codes[at, chunk] = [_code(known[at], each.get(field)) for each in metadata]
        return codes

    def by_owner(self, positions: Array) -> Iterator[tuple[int, Array]]:
        owners = self.owners[positions]
        for owner in np.flatnonzero(np.bincount(owners)).tolist():
            yield owner, positions[owners == owner]

    def _chunks(self, positions: Array) -> Iterator[tuple[int, Array]]:
        for owner, owned in self.by_owner(positions):
            for chunk in parallel.in_batches(owned, _ROWS_AT_A_TIME):
                yield owner, chunk

    def lengths(self) -> Array:
        lengths = np.empty(len(self.ids), np.int64)
        for owner, owned in self.by_owner(np.arange(len(self.ids))):
            lengths[owned] = self.corpus.parts[owner].data.lengths()[self.rows[owned]]
        return lengths

    def positions_in(self, owner: int) -> Array:
        """The position of each live row of a segment."""
        positions = np.full(self.segments[owner].rows, MISSING)
        owned = np.flatnonzero(self.owners == owner)
        positions[self.rows[owned]] = owned
        return positions

    def packed(self, positions: Array) -> Packed:
        places = zip(self.owners[positions].tolist(), self.rows[positions].tolist(), strict=True)
        series = [self.corpus.parts[owner].data.series.series(row) for owner, row in places]
        return (
            pack_one(series[0]) if len(series) == 1 else pack(series, self.corpus.layout.channels)
        )

    def without(self, parts: Sequence[LiveRows], positions: Array) -> list[LiveRows]:
        """Parts that lose nothing keep their masks, and so what is cached for those."""
        result = list(parts)
        for owner, owned in self.by_owner(positions):
            data, live = parts[owner]
            mask = np.ones(data.series.items, bool) if live is None else live.copy()
            mask[self.rows[owned]] = False
            result[owner] = LiveRows(data, frozen(mask))
        return result

    def only(self, positions: Array) -> list[LiveRows]:
        masks = [np.zeros(part.data.series.items, bool) for part in self.corpus.parts]
        for owner, owned in self.by_owner(positions):
            masks[owner][self.rows[owned]] = True
        parts = zip(self.corpus.parts, masks, strict=True)
        return [LiveRows(part.data, frozen(mask)) for part, mask in parts]


def sampled(positions: Array, queries: int | str, seed: int) -> Array:
    """The positions that serve as queries, in order."""
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    if isinstance(queries, str):
        one_of("queries, unless it is a number,", queries, ["auto", "all"])
        everything = queries == "all" or len(positions) <= _MOST_UNSAMPLED
        queries = len(positions) if everything else _SAMPLE
    return np.sort(rng.permutation(positions)[: whole_number("queries", queries, 1)])
