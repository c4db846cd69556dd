"""1-NN test errors under learned bands: python -m reproduce.learned_bands DATA_FOLDER

Every learner runs with its defaults and sees the training split alone.
"""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

import mtsindex as mts
from reproduce import command, datasets
from reproduce.one_stretch import one_stretch

# The UCR archive's test errors under its learned windows.
PUBLISHED = {
    "GunPoint": 0.0867,
    "OSULeaf": 0.3884,
    "Trace": 0.0100,
    "WordSynonyms": 0.2618,
    "CBF": 0.0044,
    "FaceFour": 0.1136,
    "SyntheticControl": 0.0167,
}
LEARNERS = ("Best radius", "Default", "Unguarded")
GENERATED_SEEDS = range(10, 15)
GENERATED_TRAINING, GENERATED_TEST = (60, 300), 600
STORED = 5000


def learned(series: Any, labels: np.ndarray) -> list[mts.ClassBands]:
    """A classifier for each of `LEARNERS`."""
    uniform = mts.Band.sakoe_chiba(len(series[0]), mts.learn_radius(series, labels))
    return [
        mts.ClassBands(dict.fromkeys(labels, uniform), series, labels),
        mts.learn_bands(series, labels),
        mts.learn_bands(series, labels, guard=False),
    ]


def held_out(training: tuple[Any, np.ndarray], test: tuple[Any, np.ndarray]) -> list[float]:
    """Each learner's error, and then each one's pruning rate."""
    found = [model.neighbours(test[0]) for model in learned(*training)]
    return [*(np.mean(each.labels != test[1]) for each in found), *(each.pruned for each in found)]


def errors_table(title: str, columns: list[str], figures: dict[str, Iterable[float]]) -> str:
    rows = []
    for name, (*errors, uniform, default, unguarded) in figures.items():
        pruned = (f"{share:.0%}" for share in (uniform, default, unguarded))
        rows.append([name, *(f"{error:.4f}" for error in errors), *pruned])
    heading = [*columns, *LEARNERS, *(f"Pruned, {name.lower()}" for name in LEARNERS)]
    return command.table(title, heading, rows)


def archive_table(folder: Path) -> str:
    figures = {}
    for name, published in PUBLISHED.items():
        series, labels, is_test = datasets.load(folder, name)
        splits = [(np.array(series)[part], labels[part]) for part in (~is_test, is_test)]
        figures[name] = [published, *held_out(*splits)]
    figures["Mean"] = np.mean(list(figures.values()), axis=0)
    return errors_table("UCR sets", ["Set", "Published window"], figures)


def generated_table() -> str:
    figures = {}
    for count in GENERATED_TRAINING:
        runs = [
            held_out(one_stretch(count, seed), one_stretch(GENERATED_TEST, seed + 1000))
            for seed in GENERATED_SEEDS
        ]
        figures[str(count)] = np.mean(runs, axis=0)
    return errors_table("Classes that warp in one stretch", ["Training series"], figures)


def one_band_table() -> str:
    """One search over all classes, so that the rates differ by the band alone."""
    training, (queries, truth) = one_stretch(300, seed=10), one_stretch(GENERATED_TEST, seed=1010)
    stored, labels = one_stretch(STORED, seed=2010)
    bands = {"Best radius": mts.learn_radius(*training), "learn_band": mts.learn_band(*training)}
    rows = []
    with mts.open(None, threads=1) as db:
        db.add(stored)
        for name, band in bands.items():
            found = db.search_many(queries, measure=mts.DTW(band))
            precision = np.mean(labels[[hits.ids for hits in found]] == truth[:, None])
            pruned = np.mean([hits.stats.pruned for hits in found])
            rows.append([name, precision, f"{pruned:.1%}"])
    return command.table("One band for all", ["Band", "Precision at 10", "Pruned"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="without it, only generated data")
    if folder := parser.parse_args().folder:
        command.require(parser, folder, PUBLISHED)
        print(archive_table(folder), flush=True)
    print(generated_table(), flush=True)
    print(one_band_table())


if __name__ == "__main__":
    main()
