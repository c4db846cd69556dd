"""Repeat the experiments of Yang and Shahabi (2004): recall-precision graphs, and Table 3.

CMUGait stands in for the paper's gait set, and Trace, which has one channel, for its TRACE16.
Epilepsy is added as a set with as few channels and about as many steps as TRACE16.
"""

from collections.abc import Iterator
from pathlib import Path
from time import process_time

import mtsindex as mts
from mtsindex import plot
from reproduce import command, datasets

SETS = ("AUSLAN", "CMUGait", "Trace", "Epilepsy")
WEIGHTINGS = {
    f"Eros {weights}, {aggregate}": mts.Eros(weights, aggregate)
    for weights in ("raw", "ratio")
    for aggregate in ("mean", "min", "max")
}
RIVALS = {
    "Eros on correlations": mts.Eros(normalize=True),
    "ED": mts.Euclidean("mean"),
    "EDZ": mts.Euclidean("mean", normalize=True),
    "DTW": mts.DTW("10%", "mean"),
    "DTWZ": mts.DTW("10%", "mean", normalize=True),
    "S_PCA 95": mts.SPCA(0.95),
    "S_PCA 99": mts.SPCA(0.99),
    "WSSVD": mts.WSSVD(),
    "WSSVD_COV": mts.WSSVD(centered=True),
    "LogEuclidean (not in the paper)": mts.LogEuclidean(),
}
TIMED = {"Eros": mts.Eros()} | {name: RIVALS[name] for name in ("S_PCA 99", "WSSVD", "ED", "DTW")}
TIMED_ITEMS = 600


def draw(name: str, comparison: mts.Comparison, out: Path) -> None:
    """As in the paper, only the best weighting is set against the rivals."""
    weightings = {row.name: row.scores for row in comparison if row.name in WEIGHTINGS}
    beaten = list(weightings)[1:]
    rivals = {row.name: row.scores for row in comparison if row.name not in beaten}
    for kind, curves in (("measures", rivals), ("weightings", weightings)):
        if curves:
            figure = command.figure(8.5, 4.4)
            plot.precision_recall(curves, ax=figure.subplots()).set_title(name)
            figure.savefig(out / f"{name}-{kind}.png")


def pair_time(series: list, measure: mts.Measure) -> str:
    """Microseconds of processor time for an exact distance, with nothing pruned.

    The paper times pairs whose SVD is already known, so preparing the items is subtracted: it is
    the time of the same call with one row. A set with few items is repeated.
    """
    items = (series * TIMED_ITEMS)[:TIMED_ITEMS]

    def seconds(rows: list) -> float:
        start = process_time()
        mts.pairwise(rows, items, measure=measure, threads=1)
        return process_time() - start

    try:
        preparing = min(seconds(items[:1]) for _ in range(3))
    except mts.InputError:
        return "n/a"
    rows = TIMED_ITEMS if preparing > seconds(items[:20]) / 2 else 20
    whole = min(seconds(items[:rows]) for _ in range(3))
    sides = 1 + rows / TIMED_ITEMS
    return f"{(whole - sides * preparing) / ((rows - sides) * TIMED_ITEMS) * 1e6:.3g}"


def tables(folder: Path, out: Path, names: list[str]) -> Iterator[str]:
    times = []
    for name in names:
        series, labels, _ = datasets.load(folder, name)
        with command.database(series, labels) as db:
            comparison = mts.compare(db, WEIGHTINGS | RIVALS, queries="all")
        draw(name, comparison, out)
        heading = ["Measure", "1-NN error", *(f"r={r}" for r in range(1, 11))]
        rows = [[row.name, row.scores.error, *row.scores.precision] for row in comparison]
        rows.append(["Queries", "", *comparison[0].scores.counts])
        skipped = "".join(f"\n- {each}: {why}" for each, why in comparison.skipped.items())
        yield command.table(f"{name}: precision", heading, rows) + (skipped and skipped + "\n")
        times.append([pair_time(series, measure) for measure in TIMED.values()])
    rows = list(zip(TIMED, *times, strict=True))
    yield command.table("Table 3: microseconds for one pair", ["Measure", *names], rows)


def main() -> None:
    folder, out, names = command.arguments(__doc__, SETS)
    command.report(out / "eros.md", tables(folder, out, names))


if __name__ == "__main__":
    main()
