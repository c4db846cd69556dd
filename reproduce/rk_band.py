"""Figure 5 of the R-K band paper: precision and recall over five rounds of relevance feedback.

    python -m reproduce.rk_band DATA_FOLDER --out DIR

No person rates anything here. The rater is simulated from the data set's labels: it gives 3 to an
item with the query's label and 0 to any other. As in the paper, each query searches a database
with only 10 items of its label, and all items of the other labels.
"""

import argparse
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

import mtsindex as mts
from mtsindex.extras import optional
from reproduce import command, datasets

ROUNDS, RELEVANT = 5, 10
LENGTHS = {"GunPoint": 150, "OSULeaf": 128, "WordSynonyms": 100}
PAPER_RUNS = {
    "paper": {"strategy": "paper"},
    "band only": {"strategy": "paper", "refine_query": False},
    "query only": {"strategy": "paper", "learn_band": False},
}


class Outcome(NamedTuple):
    """One query under one run. The arrays have a row for each round, and are empty for explore."""

    found: int  # the relevant items that were on any page
    precision: np.ndarray  # at each of the 10 recall levels
    unrated: np.ndarray  # average precision among unrated items, of this ranking and of the first


def precisions(ranking: np.ndarray, relevant: np.ndarray) -> np.ndarray:
    """The precision at each relevant item of a ranking."""
    ranks = np.flatnonzero(np.isin(ranking, relevant)) + 1
    return np.arange(1, len(ranks) + 1) / ranks


def among_unrated(ranking: np.ndarray, relevant: np.ndarray, rated: list[int]) -> float:
    """Average precision with rated items taken out, or NaN if no relevant item is left."""
    left = precisions(ranking[~np.isin(ranking, rated)], relevant)
    return left.mean() if len(left) else np.nan


def trials(labels: np.ndarray, count: int, seed: int) -> Iterator[tuple[int, np.ndarray]]:
    """Queries, each with the items of its label that stay in its database."""
    rng = np.random.default_rng(seed)
    eligible = np.flatnonzero((labels[:, None] == labels).sum(axis=1) > RELEVANT)
    for query in rng.permutation(eligible)[:count]:
        same = np.flatnonzero(labels == labels[query])
        yield query, rng.choice(same[same != query], RELEVANT, replace=False)


def simulate(db: mts.Database, loop: mts.Feedback, relevant: np.ndarray) -> Outcome:
    shown, rankings, unrated = set(), [], []
    for page in range(1, ROUNDS + 1):
        shown.update(loop.hits.ids.tolist())
        if loop.strategy == "paper":
            rankings.append(db.search(loop.query, len(db), measure=loop.measure).ids)
            rated = list(loop.ratings)
            unrated.append([among_unrated(rankings[at], relevant, rated) for at in (-1, 0)])
        if page < ROUNDS and not loop.done:
            loop.rate({hit.id: 3 if hit.id in relevant else 0 for hit in loop.hits})
    precision = np.array([precisions(ranking, relevant) for ranking in rankings])
    return Outcome(len(shown.intersection(relevant.tolist())), precision, np.array(unrated))


def searches(
    data: datasets.Dataset, queries: int, seed: int
) -> Iterator[tuple[mts.Database, np.ndarray, np.ndarray]]:
    """Each trial's database, which has no labels, its query and its relevant ids."""
    for query, relevant in trials(data.labels, queries, seed):
        ids = np.concatenate([relevant, np.flatnonzero(data.labels != data.labels[query])])
        with mts.open(None, threads=1) as db:
            db.add([data.series[at] for at in ids], ids=ids)
            yield db, data.series[query], relevant


def experiment(
    data: datasets.Dataset, length: int, queries: int, seed: int
) -> dict[str, list[Outcome]]:
    outcomes = {run: [] for run in PAPER_RUNS}
    for db, query, relevant in searches(data, queries, seed):
        for run, options in PAPER_RUNS.items():
            loop = db.feedback(query, measure=mts.DTW(length=length), **options)
            outcomes[run].append(simulate(db, loop, relevant))
    return outcomes


def curves(outcomes: list[Outcome]) -> np.ndarray:
    """Mean precision, as (round, recall level)."""
    return np.mean([each.precision for each in outcomes], axis=0)


def report(results: dict[str, dict[str, list[Outcome]]], queries: int, seed: int) -> str:
    overall, unrated = [], []
    for name in LENGTHS:
        for run in PAPER_RUNS:
            outcomes = results[name][run]
            overall.append([name, run, *curves(outcomes).mean(axis=1)])
            pairs = np.array([each.unrated[-1] for each in outcomes])
            pairs = pairs[~np.isnan(pairs[:, 0])]
            last, first = pairs.mean(axis=0) if len(pairs) else (np.nan, np.nan)
            unrated.append([name, run, len(pairs), first, last])
    rounds = [f"Round {number}" for number in range(1, ROUNDS + 1)]
    return "\n".join(
        [
            "# Relevance feedback\n",
            f"The rater is simulated from the labels. Up to {queries} queries a set, "
            f"seed {seed}.\n",
            command.table(
                "Mean average precision over all items", ["Set", "Run", *rounds], overall
            ),
            command.table(
                f"Mean average precision over the items still unrated in round {ROUNDS}",
                ["Set", "Run", "Queries", "Round 1's ranking", f"Round {ROUNDS}'s ranking"],
                unrated,
                note="Queries with no relevant item left among them are left out.",
            ),
        ]
    )


def draw(results: dict[str, dict[str, list[Outcome]]], path: Path) -> None:
    figure = command.figure(10, 8)
    grid = figure.subplots(len(LENGTHS), len(PAPER_RUNS), sharex=True, sharey="row")
    recall = np.arange(1, RELEVANT + 1) / RELEVANT
    for name, row in zip(LENGTHS, grid, strict=True):
        for run, axes in zip(PAPER_RUNS, row, strict=True):
            for number, curve in enumerate(curves(results[name][run]), 1):
                axes.plot(recall, curve, marker="os^vD"[number - 1], ms=3, label=f"round {number}")
            axes.set_title(f"{name}: {run}")
        row[0].set_ylim(bottom=0)
    grid[0, -1].legend()
    figure.supxlabel("recall")
    figure.supylabel("precision")
    figure.suptitle("Relevance feedback, with a rater simulated from the labels")
    figure.savefig(path)


def parse(
    arguments: list[str] | None, description: str, names: Collection[str]
) -> tuple[Path, Path, int, int]:
    """The data folder, the output folder, the number of queries and the seed."""
    parser = argparse.ArgumentParser(description=description.partition("\n")[0])
    parser.add_argument("folder", type=Path, help=f"holds {', '.join(names)} as .npz files")
    parser.add_argument("--out", type=Path, required=True, help="a folder for tables and pictures")
    parser.add_argument("--queries", type=int, default=200, help="for each set (default 200)")
    parser.add_argument("--seed", type=int, default=0)
    folder, out, queries, seed = vars(parser.parse_args(arguments)).values()
    if queries < 1 or seed < 0:
        parser.error("--queries must be at least 1, and --seed at least 0")
    command.require(parser, folder, names)
    out.mkdir(parents=True, exist_ok=True)
    return folder, out, queries, seed


def main(arguments: list[str] | None = None) -> None:
    folder, out, queries, seed = parse(arguments, __doc__, LENGTHS)
    optional("matplotlib", "plot")  # fail before the work, not after it
    results = {
        name: experiment(datasets.load(folder, name), length, queries, seed)
        for name, length in LENGTHS.items()
    }
    text = report(results, queries, seed)
    (out / "rk_band.md").write_text(text, encoding="utf-8")
    draw(results, out / "figure5.png")
    print(text)


if __name__ == "__main__":
    main()
