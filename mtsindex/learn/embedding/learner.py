"""`learn_measure`, and the `Learner` behind it, which can fit again without some of the items."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from mtsindex.database import Database
from mtsindex.database.saved_filters import filter_from_json, filter_to_json
from mtsindex.database.searching import Where
from mtsindex.errors import InputError
from mtsindex.learn.embedding.directions import Features, fit_projection, standardized
from mtsindex.learn.embedding.drawing import draw_ferns
from mtsindex.learn.embedding.sample import Sample
from mtsindex.learn.evaluation.labelled import MISSING
from mtsindex.measures.base import PREPARED_VALUES, FitOptions, preparation_of
from mtsindex.measures.dtw.measure import Euclidean
from mtsindex.measures.embedding.ferns import FEATURES_A_BANK, TAPS, TESTS, features_of
from mtsindex.measures.embedding.measure import Embedding, items_a_task
from mtsindex.measures.embedding.model import MOST_STEPS, saved_form
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.progress import Progress, reporting
from mtsindex.series.inputs.options import true_or_false, whole_number

_WARPED_ITEMS = 1_000  # at most
_WAVES = 4  # sine waves that make up a time warp
_BEND, _SHIFT = 0.02, 0.03  # deviations of the first wave and of each end, as shares of the length


def learn_measure(
    db: Database,
    *,
    labels: bool = True,
    group: str | None = None,
    where: Where = None,
    channels: Sequence[int | str] | None = None,
    seed: int = 0,
    progress: Progress = False,
) -> Embedding:
    """Fit a measure to a sample of at most 3,000 of the items that match `where`.

    It uses whatever labels they have, unless `labels` is False. `group` names a metadata field,
    such as a subject, over whose values the sample is spread. It sees only `channels`, if given.

    >>> measure = mts.learn_measure(db)
    >>> [hit.label for hit in db.search(series[7], k=3, measure=measure)]
    ['run', 'run', 'run']
    """
    return Learner(db, labels, group, where, channels, seed, progress).fit()


class Learner:
    """A sample and its features, which use no labels. Several fits can share them."""

    def __init__(
        self,
        db: Database,
        labels: bool,
        group: str | None,
        where: Where,
        channels: Sequence[int | str] | None,
        seed: int,
        progress: Progress = False,
    ) -> None:
        labels, seed = true_or_false("labels", labels), whole_number("seed", seed, 0)
        rng = np.random.default_rng(seed)
        self.sample = sample = Sample(db, labels, group, where, rng)
        # Any measure can check the channels, and turn their names into positions.
        choice = Euclidean(channels=channels).by_position(sample.layout)
        chosen: Any = choice.channels
        self._options = FitOptions(labels, group, json.dumps(filter_to_json(where)), chosen, seed)
        most = min(MOST_STEPS, PREPARED_VALUES // (len(chosen or ()) or sample.layout.channels))
        self._steps = int(np.clip(np.median(sample.lengths()), TAPS, most))
        preparation = preparation_of(choice, sample.layout, self._steps)
        self._values = partial(sample.values, preparation=preparation)
        with reporting(progress) as advance:
            self._ferns = draw_ferns(self._values, len(sample.ids), rng, sample.threads)
            self._features = self._compute_features(rng, advance)

    @classmethod
    def like(cls, db: Database, options: FitOptions, progress: Progress = False) -> Self:
        """To fit a measure again, given its `fit_options`."""
        labels, group, where, channels, seed = options
        return cls(db, labels, group, filter_from_json(json.loads(where)), channels, seed, progress)

    def fit(self, without: Any = (), labels: bool = True) -> Embedding:
        """The projection ignores the ids in `without`, and all labels if `labels` is False."""
        left_out = set(without)
        items = np.flatnonzero([id not in left_out for id in self.sample.ids.tolist()])
        if not len(items):
            raise InputError("No item is left to fit the measure to. Add more items or groups.")
        rng = np.random.default_rng([self._options.seed, 1])
        classes = self.sample.classes[items] if labels else np.full(len(items), MISSING)
        projection = fit_projection(self._features, items, classes, rng)
        options = self._options._replace(labels=labels and self._options.labels)
        saved = saved_form(self.sample.layout, options, self._steps, self._ferns, projection)
        return Embedding.from_bytes(saved)

    def _compute_features(
        self, rng: np.random.Generator, advance: Callable[[int], None]
    ) -> Features:
        count, ferns = len(self.sample.ids), self._ferns
        size = len(ferns.dilations) // TESTS * FEATURES_A_BANK
        features = np.empty((count, size), np.float32)
        warps = np.empty((min(count, _WARPED_ITEMS), size), np.float32)
        draws = rng.normal(size=(len(warps), _WAVES + 2))

        def compute(places: Array) -> int:
            values, first = self._values(places), places[places < len(warps)]
            features[places] = features_of(values, ferns[:])
            warped = _warped(values[: len(first)], draws[first])
            warps[first] = features_of(warped, ferns[:]) - features[first]
            return len(places)

        tasks = parallel.in_batches(np.arange(count), items_a_task(ferns, self._steps))
        for done in parallel.stream(compute, tasks, self.sample.threads):
            advance(done)
        return standardized(features, warps)


def _warped(values: Array, draws: Array) -> Array:
    """Each series at a slightly uneven pace, given a row of normal deviates for each."""
    steps, waves = values.shape[1], np.arange(1, _WAVES + 1)[:, None]
    time = np.linspace(0, 1, steps)
    moves = np.vstack(
        [_BEND * np.sin(np.pi * waves * time) / waves, _SHIFT * time, _SHIFT * time[::-1]]
    )
    places = np.clip(time + draws @ moves, 0, 1) * (steps - 1)
    before, item = np.minimum(places.astype(int), steps - 2), np.arange(len(values))[:, None]
    low, high = values[item, before], values[item, before + 1]
    return np.asarray(low + (places - before)[:, :, None] * (high - low))
