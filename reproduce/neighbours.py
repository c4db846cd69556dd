"""How often a fitted measure finds the right neighbours, beside the built-in ones and MiniRocket.

Test items query the training items. It needs aeon, for its MiniRocket classifier.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier
from scipy.interpolate import make_interp_spline

import mtsindex as mts
from reproduce import command, datasets

FAMILIES = {
    "Many channels": (
        "AUSLAN",
        "ArticularyWordRecognition",
        "BasicMotions",
        "Epilepsy",
        "JapaneseVowels",
        "NATOPS",
        "Libras",
        "RacketSports",
    ),
    "One channel": (
        "GunPoint",
        "OSULeaf",
        "Trace",
        "WordSynonyms",
        "FaceFour",
        "Adiac",
        "CricketX",
        "MedicalImages",
        "Lightning7",
    ),
}
RIGHT_ANSWERS = 10
LEAST_CLASSES = 4  # to leave half of them unlabelled
AUSLAN_TRAINING_SESSIONS = 6  # of nine; it has no official split
DTW, PEER, UNLABELLED, LABELLED = "DTW", "MiniRocket", "Without labels", "With labels"
OTHERS_LABELLED = "With the other classes' labels"


class Score(NamedTuple):
    error: float
    precision: float = np.nan  # a classifier has none

    def __str__(self) -> str:
        return f"{self.error:.3f}" + (
            "" if np.isnan(self.precision) else f" / {self.precision:.2f}"
        )


class Part(NamedTuple):
    series: list[np.ndarray]
    classes: np.ndarray

    def only(self, wanted: np.ndarray) -> "Part":
        return Part([self.series[at] for at in np.flatnonzero(wanted)], self.classes[wanted])


def split(folder: Path, name: str) -> tuple[Part, Part]:
    series, labels, is_test = datasets.load(folder, name)
    if name == "AUSLAN":
        paths = datasets.column(folder, name, "names")
        sessions = np.unique([path.split("/")[0] for path in paths], return_inverse=True)[1]
        is_test = sessions >= AUSLAN_TRAINING_SESSIONS
    whole = Part(series, np.unique(labels, return_inverse=True)[1])
    return whole.only(~is_test), whole.only(is_test)


def score(train: Part, test: Part, measure: mts.Measure) -> Score:
    """The 1-NN error, and the mean precision at each of the first ten right answers."""
    order = mts.pairwise(test.series, train.series, measure=measure).argsort(axis=1, kind="stable")
    right = train.classes[order] == test.classes[:, None]
    ranks = [np.flatnonzero(row)[:RIGHT_ANSWERS] + 1 for row in right]
    precisions = [np.mean(np.arange(1, len(each) + 1) / each) for each in ranks if len(each)]
    return Score(1 - right[:, 0].mean(), np.mean(precisions))


def fitted(train: Part, labelled: Any) -> mts.Embedding:
    labels = np.where(labelled, train.classes.astype(object), None).tolist()
    with command.database(train.series, labels) as db:
        return mts.learn_measure(db)


def for_aeon(series: Sequence[np.ndarray], steps: int) -> np.ndarray:
    """Resampled, as float32 (item, channel, step)."""
    curves = (make_interp_spline(np.linspace(0, 1, len(each)), each, k=1) for each in series)
    values = np.array([curve(np.linspace(0, 1, steps)) for curve in curves], np.float32)
    return np.ascontiguousarray(values.reshape(len(series), steps, -1).transpose(0, 2, 1))


def minirocket(train: Part, test: Part) -> Score:
    steps = round(np.mean([len(each) for each in train.series]))
    model = MiniRocketClassifier(random_state=0).fit(for_aeon(train.series, steps), train.classes)
    return Score(np.mean(model.predict(for_aeon(test.series, steps)) != test.classes))


def scores_of(train: Part, test: Part) -> tuple[dict[str, Score], dict[str, Score]]:
    """For all test items, and for those of the odd classes when only the even ones have labels."""
    measures = {DTW: mts.DTW(length="mean"), UNLABELLED: fitted(train, False)}
    unseen = {}
    if train.classes.max() + 1 >= LEAST_CLASSES:
        odd = test.only(test.classes % 2 == 1)
        partly = measures | {OTHERS_LABELLED: fitted(train, train.classes % 2 == 0)}
        unseen = {name: score(train, odd, measure) for name, measure in partly.items()}
    if train.series[0].size > len(train.series[0]):
        measures = {"Eros": mts.Eros(), "LogEuclidean": mts.LogEuclidean()} | measures
    measures[LABELLED] = fitted(train, True)
    scores = {name: score(train, test, measure) for name, measure in measures.items()}
    return scores | {PEER: minirocket(train, test)}, unseen


def table(title: str, results: dict[str, dict[str, Score]]) -> str:
    columns = list(next(iter(results.values())))
    means = [Score(*np.mean([each[key] for each in results.values()], axis=0)) for key in columns]
    rows = [[name, *each.values()] for name, each in results.items()] + [["Mean", *means]]
    note = "1-NN error / mean precision at the first ten right answers."
    return command.table(title, ["Set", *columns], rows, note)


def tables(folder: Path, names: list[str]) -> Iterator[str]:
    unseen = {}
    for family, members in FAMILIES.items():
        results = {name: scores_of(*split(folder, name)) for name in members if name in names}
        unseen |= {name: each for name, (_, each) in results.items() if each}
        if results:
            yield table(family, {name: each for name, (each, _) in results.items()})
    if unseen:
        yield table("Classes that were not labelled", unseen)


if __name__ == "__main__":
    folder, out, names = command.arguments(__doc__, [x for each in FAMILIES.values() for x in each])
    command.report(out / "neighbours.md", tables(folder, names))
