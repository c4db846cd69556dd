"""`motifs` and `discords`. dask/mining.py runs the same two searches on other workers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from mtsindex.database import Database
from mtsindex.database.searching import Where
from mtsindex.database.windows import ChosenWindows
from mtsindex.errors import InputError, InputTypeError, option
from mtsindex.measures.base import Measure
from mtsindex.measures.registry import PROFILE_DEFAULT, measure_or_default
from mtsindex.mining.profile.closest import each_motif
from mtsindex.mining.profile.farthest import each_discord
from mtsindex.mining.profile.joining import Joiner, Workers, on_threads
from mtsindex.mining.profile.pace import too_much
from mtsindex.runtime.progress import Progress, reporting
from mtsindex.search.subsequences.matches import Matches
from mtsindex.series.inputs.layout import MAX_VALUES
from mtsindex.series.inputs.options import must_be, whole_number
from mtsindex.series.inputs.time_range import time_range

_MOST_STEPS = 2**25  # in all the chosen recordings; the searches keep some 100 bytes for each


def motifs(
    db: Database,
    length: int,
    k: int = 3,
    *,
    measure: Measure | None = None,
    where: Where = None,
    since: Any = None,
    until: Any = None,
    max_gap: Any = "auto",
    progress: Progress = False,
) -> list[Matches]:
    """Up to `k` shapes of `length` steps that recur, closest first, each with its occurrences.

    A motif starts from the closest two windows, and takes in the others within twice their distance
    of the first. Distances are to that first one. No step is in two occurrences, of any motifs.
    `measure` is Euclidean or DTW; by default `Euclidean(normalize=True)`. The other options are as
    for `Database.find`, and `progress` counts pairs of windows.

    >>> [len(motif) >= 2 for motif in mts.motifs(db, 12, k=2)]
    [True, True]
    """
    return ProfileRequest(length, k, measure, where, since, until, max_gap, progress).motifs(db)


def discords(
    db: Database,
    length: int,
    k: int = 3,
    *,
    measure: Measure | None = None,
    where: Where = None,
    since: Any = None,
    until: Any = None,
    max_gap: Any = "auto",
    progress: Progress = False,
) -> Matches:
    """Up to `k` windows of `length` steps that are least like any other, oddest first.

    Each distance is to the nearest window that shares no step with it, in any chosen recording.
    No two discords share a step. The options are as for `motifs`.

    >>> len(mts.discords(db, 12, k=2))
    2
    """
    return ProfileRequest(length, k, measure, where, since, until, max_gap, progress).discords(db)


class ProfileRequest(NamedTuple):
    """The arguments, as they were given. By default, the work runs on the database's threads."""

    length: int
    k: int
    measure: Measure | None
    where: Where
    since: Any
    until: Any
    max_gap: Any
    progress: Progress

    def motifs(self, db: Database, workers: Workers | None = None) -> list[Matches]:
        with self._joiner(db, workers) as joiner:
            found = self._first_k(each_motif, joiner)
        return [joiner.windows.matches(at, far, joiner.stats()) for at, far in found]

    def discords(self, db: Database, workers: Workers | None = None) -> Matches:
        with self._joiner(db, workers) as joiner:
            found = self._first_k(each_discord, joiner)
        starts = np.array([start for start, _ in found], np.int64)
        return joiner.windows.matches(starts, np.array([x for _, x in found]), joiner.stats())

    def _first_k(self, each: Callable[[Joiner], Iterator[Any]], joiner: Joiner) -> list[Any]:
        count = joiner.windows.count
        return list(islice(each(joiner), min(self.k, count))) if count else []

    @contextmanager
    def _joiner(self, db: Database, workers: Workers | None) -> Iterator[Joiner]:
        if not isinstance(db, Database):
            raise InputTypeError(must_be("db", "a database from mts.open", db))
        steps, measure = whole_number("length", self.length, 2), _checked_measure(self.measure)
        whole_number("k", self.k, 1)
        if steps > MAX_VALUES:
            raise InputError(must_be("length", f"at most {MAX_VALUES:,}", steps))
        during = time_range(self.since, self.until)
        windows = ChosenWindows(db, steps, measure, self.where, during, self.max_gap)
        if windows.joined.edges[-1] > _MOST_STEPS:
            raise too_much(steps, windows.count, f"too long: the limit is {_MOST_STEPS:,} steps")
        if windows.count:
            windows.bound_measure.check_lengths((steps, steps), (steps, steps))
        with reporting(self.progress, "pairs") as advance:
            yield Joiner(windows, workers or on_threads(windows.threads), advance)


def _checked_measure(measure: Any) -> Measure:
    checked = PROFILE_DEFAULT if measure is None else measure_or_default(measure, 1)
    if not checked.joins_windows:
        euclidean, dtw = (option("measure", x, text=f"mts.{x}()") for x in ("Euclidean", "DTW"))
        cannot = f"{type(checked).__name__} cannot find motifs or discords. Use "
        raise InputError(cannot + euclidean + " or " + dtw + ".")
    return checked
