"""How many relevant items each feedback loop finds on five pages.

    python -m reproduce.feedback DATA_FOLDER --out DIR

The trials and the simulated rater are those of rk_band.py. The embedding is fitted again to each
trial's database, which holds neither the labels nor the query.
"""

from collections import defaultdict

import numpy as np

import mtsindex as mts
from reproduce import command, datasets, rk_band

LENGTHS = rk_band.LENGTHS | {"Trace": 100}  # under DTW
PAGING = {"learn_band": False, "refine_query": False}


def mean_found(data: datasets.Dataset, length: int, queries: int, seed: int) -> dict[str, float]:
    found, dtw = defaultdict(list), mts.DTW(length=length)
    for db, query, relevant in rk_band.searches(data, queries, seed):
        embedding = mts.learn_measure(db, labels=False)
        loops = {
            "paper": db.feedback(query, measure=dtw, strategy="paper"),
            "paging under DTW": db.feedback(query, measure=dtw, **PAGING),
            "explore under DTW": db.feedback(query, measure=dtw),
            "paging under an embedding": db.feedback(query, measure=embedding, **PAGING),
            "explore under an embedding": db.feedback(query, measure=embedding),
        }
        for name, loop in loops.items():
            found[name].append(rk_band.simulate(db, loop, relevant).found)
    return {name: np.mean(counts) for name, counts in found.items()}


def main(arguments: list[str] | None = None) -> None:
    folder, out, queries, seed = rk_band.parse(arguments, __doc__, LENGTHS)
    sets = [mean_found(datasets.load(folder, x), LENGTHS[x], queries, seed) for x in LENGTHS]
    means = {loop: [each[loop] for each in sets] for loop in sets[0]}
    table = command.table(
        f"Relevant items found on {rk_band.ROUNDS} pages, of {rk_band.RELEVANT}",
        ["Loop", *LENGTHS, "Sum"],
        [[loop, *(f"{x:.1f}" for x in [*row, sum(row)])] for loop, row in means.items()],
        note=f"The rater is simulated from the labels. Up to {queries} queries a set, seed {seed}.",
    )
    command.report(out / "feedback.md", [table])


if __name__ == "__main__":
    main()
