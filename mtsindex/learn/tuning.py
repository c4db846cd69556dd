"""`tune`: compares a fitted measure with the built-in ones on a sample, and stores the winner."""

import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np

from mtsindex.database import Database
from mtsindex.database.handle import open
from mtsindex.database.searching import check_writable
from mtsindex.errors import InputError
from mtsindex.learn.embedding.learner import learn_measure
from mtsindex.learn.embedding.sample import Sample
from mtsindex.learn.evaluation.comparison import (
    LINE,
    Comparison,
    Leak,
    Named,
    find_leaks,
    ranked,
    usual_measures,
)
from mtsindex.learn.evaluation.labelled import MISSING, LabelledItems, sample_queries
from mtsindex.measures.base import Measure

_FITTED = "Embedding"  # its row's name
_MOST_VALUES = 2**23  # in the sample; each form of DTW keeps a cache of about that size
_LEAST_ITEMS = 100  # in the sample, however long they are
_MOST_QUERIES = 1_000
_LEAST_QUERIES = 10  # fewer cannot tell measures apart
_MOST_SECONDS = 60  # for one measure, if nothing is pruned


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Comparison):
    """The `Comparison` from `tune`. It has no rows if there were too few labels to score with.

    >>> mts.tune(db).best == db.default_measure
    True
    """

    stored: Measure
    group: str | None  # the field that was given, or that leaked
    notes: tuple[str, ...]  # what `tune` decided, in words

    @property
    def best(self) -> Measure:
        """The measure that the database now remembers."""
        return self.stored

    @property
    def usage(self) -> str:
        """The Python call that searches with it."""
        return "db.search(query)"

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        scores = super().to_dict() if self.rows else {"rows": []}
        return scores | {"stored": repr(self.stored), "group": self.group, "notes": [*self.notes]}

    def __repr__(self) -> str:
        notes = [textwrap.fill(note, LINE, subsequent_indent="  ") for note in self.notes]
        return "\n".join([*(self._table() if self.rows else ()), *notes])


def tune(db: Database, *, group: str | None = None) -> Tuning:
    """Compare a fitted measure with the built-in ones, and store the best as `db.default_measure`.

    It scores at most 1,000 queries among 3,000 items, as `compare` does. `group` is a metadata
    field, such as the subject; without it, a field that leaks is used. With too few labels to
    score, it stores `learn_measure(db)`.

    >>> result = mts.tune(db)
    """
    sample = Sample(db, True, group, None, np.random.default_rng(0))
    check_writable(db)
    notes: list[str] = []
    with _copy_of(db, sample) as copy:
        if len(copy) < len(db):
            notes.append(f"Used a sample of {len(copy):,} of the {len(db):,} items.")
        if items := _scorable(copy, group):
            result, group = _compare_without_leaks(items, notes)
        else:
            result = Comparison((), {}, ())
            notes.append(
                f"Nothing was scored: that takes two labels, and {_LEAST_QUERIES} items that share "
                "theirs with another. A fitted measure is usually the best even so."
            )
    is_fitted = not result.rows or result[0].name == _FITTED
    best = learn_measure(db, group=group) if is_fitted else result.best
    db.set_default_measure(best)
    notes.append(f"The default measure is now {best!r}.")
    return Tuning(result.rows, result.skipped, result.leaks, best, group, tuple(notes))


def _copy_of(db: Database, sample: Sample) -> Database:
    """In memory, so that no measure builds a cache for the whole database."""
    lengths = sample.lengths()
    fitting = np.cumsum(lengths).searchsorted(_MOST_VALUES // sample.layout.channels)
    chosen = sample.first(max(int(fitting), _LEAST_ITEMS))
    items, copy = [*db.items({"id": {"$in": chosen.tolist()}})], open(None, threads=sample.threads)
    copy.add(
        [item.values for item in items],
        ids=[item.id for item in items],
        labels=[item.label for item in items],
        metadata=[item.metadata for item in items],
        channel_names=sample.layout.names,
    )
    return copy


def _scorable(db: Database, group: str | None) -> LabelledItems | None:
    """None if there are too few labels. A `group` that cannot be used is an error."""
    try:
        items = LabelledItems(db, None, None)
    except InputError:
        return None
    if np.count_nonzero(items.relevant) < _LEAST_QUERIES:
        return None
    return items if group is None else LabelledItems(db, group, None)


def _compare_without_leaks(items: LabelledItems, notes: list[str]) -> tuple[Comparison, str | None]:
    """Groups by each field that leaks, for as long as that only joins the groups so far."""
    # A tie goes to the first, and the fitted measure is scored with a part of the labels only.
    fitted: Named = _FITTED, learn_measure(items.db, group=items.group)
    channels = items.corpus.layout.channels
    measures = [fitted, *(x for x in usual_measures(items) if x[1].least_channels <= channels)]
    while True:
        queries = sample_queries(np.flatnonzero(items.relevant), _MOST_QUERIES, 0)
        rows, nearest, skipped = ranked(items, measures, queries, 0, _MOST_SECONDS)
        # The first two include a built-in measure, which may show a leak that fitting hides.
        found = [leak for each in nearest[:2] for leak in find_leaks(items, queries, each)]
        leaks = tuple({leak.field: leak for leak in found}.values())
        for leak in leaks:
            if grouped := _regrouped(items, leak):
                notes.append(
                    f"Grouped by {leak.field!r}, because {leak.share:.0%} of nearest neighbours "
                    f"shared their query's, where chance gives {leak.chance:.0%}."
                )
                if lacking := len(items.eligible) - len(grouped.eligible):
                    notes.append(f"Not scored, for having no {leak.field!r}: {lacking:,} items.")
                items = grouped
                break
        else:
            return Comparison(rows, skipped, leaks), items.group


def _regrouped(items: LabelledItems, leak: Leak) -> LabelledItems | None:
    """None if the field splits a group, or leaves too few queries.

    Otherwise labelled items that lack it are deleted from the copy: they may be of any group.
    """
    (codes,) = items.field_codes([leak.field], items.eligible)
    lacking = items.ids[items.eligible[codes[items.eligible] == MISSING]].tolist()
    try:
        grouped = LabelledItems(items.db, leak.field, {"id": {"$nin": lacking}})
    except InputError:
        return None
    old, new = items.groups[grouped.eligible], grouped.groups[grouped.eligible]
    splits = len(np.unique(old * (new.max() + 1) + new)) > len(np.unique(old))
    if splits or np.count_nonzero(grouped.relevant) < _LEAST_QUERIES:
        return None
    items.db.delete(lacking)
    return LabelledItems(items.db, leak.field, None)
