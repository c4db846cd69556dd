"""The 1-NN test error of each way to scale channels, and of LogEuclidean with levels kept."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import mtsindex as mts
from reproduce import command, datasets
from reproduce.measures import EEG, SETS

NAMES = sorted({*SETS, "Libras", "RacketSports"} - {EEG})  # EEG labels leak through subjects
FORMS = (
    (mts.DTW, {}),
    (mts.Eros, {}),
    (mts.LogEuclidean, {}),
    (mts.LogEuclidean, {"centered": False}),
)


def errors(folder: Path, name: str) -> list[list[float]]:
    """A row for each of FORMS. A set with no official split is cut in half at random."""
    series, labels, is_test = datasets.load(folder, name)
    if is_test is None or not is_test.any():
        is_test = np.random.default_rng(0).random(len(series)) < 0.5
    training, test = ([series[at] for at in np.flatnonzero(side)] for side in (~is_test, is_test))
    with command.database(training, labels[~is_test]) as db:

        def error(measure: mts.Measure) -> float:
            found = [hits[0].label for hits in db.search_many(test, 1, measure=measure)]
            return float(np.mean(found != labels[is_test]))

        scales = None, db.channel_scales(), "auto"
        return [[error(kind(scale=each, **options)) for each in scales] for kind, options in FORMS]


def tables(folder: Path, names: list[str]) -> Iterator[str]:
    results = np.array([errors(folder, name) for name in names])
    for (kind, options), by_set in zip(FORMS, results.swapaxes(0, 1), strict=True):
        rows = [[name, *row] for name, row in zip(names, by_set, strict=True)]
        heading = "Set", "No scale", "`channel_scales()`", '`"auto"`'
        yield command.table(repr(kind(**options)), heading, [*rows, ["Mean", *by_set.mean(axis=0)]])


if __name__ == "__main__":
    folder, out, names = command.arguments(__doc__, NAMES)
    command.report(out / "scaling.md", tables(folder, names))
