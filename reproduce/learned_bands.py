"""1-NN test errors under learned bands: python -m reproduce.learned_bands DATA_FOLDER

Every learner runs with its defaults and sees the training split alone.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click
import numpy as np

import mtsindex as mts
from reproduce import datasets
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


def show_heading(*columns: str) -> None:
    columns = (*columns, *LEARNERS, *(f"Pruned, {name.lower()}" for name in LEARNERS))
    click.echo(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")


def show_row(name: str, figures: Iterable[float]) -> None:
    *errors, uniform, default, unguarded = figures
    cells = [f"{x:.4f}" for x in errors] + [f"{x:.0%}" for x in (uniform, default, unguarded)]
    click.echo(f"| {name} | {' | '.join(cells)} |")


def show_archive(folder: Path) -> None:
    show_heading("Set", "Published window")
    rows = []
    for name, published in PUBLISHED.items():
        series, labels, is_test = datasets.load(folder, name)
        splits = [(np.array(series)[part], labels[part]) for part in (~is_test, is_test)]
        rows.append([published, *held_out(*splits)])
        show_row(name, rows[-1])
    show_row("Mean", np.mean(rows, axis=0))


def show_generated() -> None:
    show_heading("Training series")
    for count in GENERATED_TRAINING:
        runs = [
            held_out(one_stretch(count, seed), one_stretch(GENERATED_TEST, seed + 1000))
            for seed in GENERATED_SEEDS
        ]
        show_row(str(count), np.mean(runs, axis=0))


def show_one_band() -> None:
    """One search over all classes, so that the rates differ by the band alone."""
    training, (queries, truth) = one_stretch(300, seed=10), one_stretch(GENERATED_TEST, seed=1010)
    stored, labels = one_stretch(STORED, seed=2010)
    bands = {"Best radius": mts.learn_radius(*training), "learn_band": mts.learn_band(*training)}
    click.echo("\n| Band | Precision at 10 | Pruned |\n|---|---|---|")
    with mts.open(None, threads=1) as db:
        db.add(stored)
        for name, band in bands.items():
            found = db.search_many(queries, measure=mts.DTW(band))
            precision = np.mean(labels[[hits.ids for hits in found]] == truth[:, None])
            pruned = np.mean([hits.stats.pruned for hits in found])
            click.echo(f"| {name} | {precision:.3f} | {pruned:.1%} |")


@click.command(help=__doc__)
@click.argument(
    "folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
def main(folder: Path | None) -> None:
    if folder is not None:
        if absent := [name for name in PUBLISHED if not datasets.path_of(folder, name).is_file()]:
            raise click.UsageError(f"{folder} lacks the .npz files of {', '.join(absent)}.")
        show_archive(folder)
    show_generated()
    show_one_band()


if __name__ == "__main__":
    main()
