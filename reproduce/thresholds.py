"""Enrol 10 of AUSLAN's signs, and set the rates that `calibrate` predicts beside measured ones.

Each sign was recorded three times in each of nine sessions. Two thirds of the enrolled signs'
recordings are stored. The other third, and the same third of the 85 other signs, are the queries.
Examples for `unknown=` are drawn from the other signs' recordings that are not queries.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import mtsindex as mts
from mtsindex import plot
from reproduce import command, datasets

ENROLLED = 10
DRAWS = 20
CASES = (  # measure, whether whole sessions are held out, options; `unknown` is a count
    (mts.LogEuclidean(), False, {}),
    (mts.Eros(), False, {}),
    (mts.DTW(), False, {}),
    (mts.LogEuclidean(), False, {"false_accept": 0.2}),
    (mts.LogEuclidean(), False, {"false_accept": 0.3}),
    (mts.LogEuclidean(), False, {"false_accept": 0.01, "unknown": 250}),
    (mts.LogEuclidean(), False, {"false_reject": 0.05}),
    (mts.LogEuclidean(), True, {}),
    (mts.LogEuclidean(), True, {"group": "session"}),
)


def auslan(folder: Path) -> tuple[list, np.ndarray, np.ndarray]:
    """Series, labels and sessions. An item's name starts with its session's folder."""
    series, labels, _ = datasets.load(folder, "AUSLAN")
    return series, labels, np.char.partition(datasets.column(folder, "AUSLAN", "names"), "/")[:, 0]


def open_set(
    data: tuple, seed: int, measure: mts.Measure, by_session: bool, **options: Any
) -> tuple[mts.Calibration, float, float]:
    """One draw of signs: the calibration, and the false accepts and rejects then measured."""
    (series, labels, sessions), rng = data, np.random.default_rng(seed)
    is_known = np.isin(labels, rng.permutation(np.unique(labels))[:ENROLLED])
    units = sessions if by_session else np.arange(len(series))
    distinct = np.unique(units)
    is_query = np.isin(units, rng.permutation(distinct)[: len(distinct) // 3])
    stored = np.flatnonzero(is_known & ~is_query)
    enrolled = [series[row] for row in stored]
    if "unknown" in options:
        rows = rng.choice(np.flatnonzero(~is_known & ~is_query), options["unknown"], replace=False)
        options["unknown"] = [series[row] for row in rows]
    with command.database(enrolled, labels[stored], session=sessions[stored]) as db:
        result = mts.calibrate(db, measure, **options)
        queries = [series[row] for row in np.flatnonzero(is_query)]
        found = db.search_many(queries, 1, measure=result.measure, max_distance=result.threshold)
    accepted, is_known = np.array([len(hits) > 0 for hits in found]), is_known[is_query]
    return result, accepted[~is_known].mean(), 1 - accepted[is_known].mean()


def tables(folder: Path, out: Path) -> Iterator[str]:
    data, rows = auslan(folder), []
    for measure, by_session, options in CASES:
        draws = [open_set(data, seed, measure, by_session, **options) for seed in range(DRAWS)]
        rates = np.array(
            [
                (c.observed_false_accept, c.false_accept, fa, c.false_reject, fr)
                for c, fa, fr in draws
            ]
        )
        rows.append(
            [
                type(measure).__name__,
                "sessions" if by_session else "items",
                ", ".join(f"`{name}={value!r}`" for name, value in options.items()),
                *(f"{rate.mean():.1%} ± {100 * rate.std():.1f}" for rate in rates.T),
            ]
        )
    figure = command.figure(6.4, 3.6)
    plot.calibration(open_set(data, 0, mts.LogEuclidean(), False)[0], ax=figure.subplots())
    figure.savefig(out / "calibration.png")
    heading = ["Measure", "Held out", "Options", "False accepts, observed", "Bound", "Measured"]
    heading += ["False rejects, predicted", "Measured"]
    yield command.table(f"Mean and deviation over {DRAWS} draws of signs", heading, rows)


if __name__ == "__main__":
    folder, out, _ = command.arguments(__doc__, ["AUSLAN"])
    command.report(out / "thresholds.md", tables(folder, out))
