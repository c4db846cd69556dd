"""Join AUSLAN's signs into one recording, then look for held-out signs and for the joins.

    python -m reproduce.joined_signs DATA_FOLDER

One example of each sign is held out as a pattern, and the rest are joined in random order. A match
is right if more than half of it lies on one example of the pattern's sign. Each counts once.
"""

import argparse
from pathlib import Path

import numpy as np

import mtsindex as mts
from reproduce import command, datasets

RANKS = (1, 5, 10)
TOLERANCE = 5  # steps between a cut and a join; a sign has 57 on average
MEASURES = (
    mts.DTW(normalize=True),
    mts.DTW(),
    mts.Euclidean(normalize=True),
    mts.Euclidean(),
    mts.Eros(),
)


def split(labels: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The items that are held out, and the rest in the order in which they are joined."""
    order = np.random.default_rng(seed).permutation(len(labels))
    firsts = np.unique(labels[order], return_index=True)[1]
    return order[firsts], np.delete(order, firsts)


def right_places(matches, label, edges: np.ndarray, labels: np.ndarray) -> list[bool]:
    seen, right = set(), []
    for match in matches:
        shared = np.minimum(edges[1:], match.stop) - np.maximum(edges[:-1], match.start)
        sign = int(shared.argmax())
        on_it = 2 * shared[sign] > match.stop - match.start and labels[sign] == label
        right.append(on_it and sign not in seen)
        if on_it:
            seen.add(sign)
    return right


def share_near(points: np.ndarray, others: np.ndarray) -> float:
    """The share of `points` with one of the rising `others` within the tolerance."""
    after = others.searchsorted(points + TOLERANCE, "right")
    return float(np.mean(after > others.searchsorted(points - TOLERANCE)))


def joins_table(recording: np.ndarray, joins: np.ndarray) -> str:
    rows = []
    for name, pieces in (("no options", None), ("true number of pieces", len(joins) + 1)):
        cuts = mts.segment(recording, pieces=pieces).cuts
        chance = np.sort(np.random.default_rng(0).choice(len(recording), len(cuts), replace=False))
        shares = [share_near(*pair) for pair in ((cuts, joins), (joins, cuts), (joins, chance))]
        rows.append([name, f"{len(cuts):,}", *(f"{share:.2f}" for share in shares)])
    heading = ["`segment`", "Cuts", "Cuts near a join", "Joins near a cut"]
    return command.table("Joins", [*heading, "Joins near a random cut"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="the folder that holds AUSLAN.npz")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    command.require(parser, options.folder, ["AUSLAN"])
    series, labels, _ = datasets.load(options.folder, "AUSLAN")
    held_out, joined = split(labels, options.seed)
    recording = np.concatenate([series[at] for at in joined])
    edges = np.cumsum([0, *(len(series[at]) for at in joined)])
    print(f"{len(joined):,} signs in {len(recording):,} steps; {len(held_out)} patterns.\n")
    print(joins_table(recording, edges[1:-1]), flush=True)

    rows = []
    with command.database([recording], None) as db:
        for measure in MEASURES:
            found = (db.find(series[at], max(RANKS), measure=measure) for at in held_out)
            right = np.array(
                [
                    right_places(matches, label, edges, labels[joined])
                    for matches, label in zip(found, labels[held_out], strict=True)
                ]
            )
            rows.append([f"`{measure}`", *(f"{right[:, :rank].mean():.2f}" for rank in RANKS)])
    print(command.table("Signs", ["Measure", *(f"Precision at {n}" for n in RANKS)], rows))


if __name__ == "__main__":
    main()
