"""Estimate how well activities are recognised for a person who is not in the database.

    python examples/activity_study.py

The recordings are simulated. Each person does each activity in a way of their own, so the nearest
neighbour of a window is nearly always another window of the same person.
"""

import numpy as np

import mtsindex as mts

ACTIVITIES = {"walk": (1, 0.6, 0.4), "run": (1.8, 0.9, 0.5), "stairs": (1.1, 0.6, 0.8)}
rng = np.random.default_rng(0)


def record(subjects):
    """Six windows of each activity for each subject, as the arguments of `add`."""
    series, labels, metadata = [], [], []
    for subject in subjects:
        for activity, sizes in ACTIVITIES.items():
            style, lags = sizes * rng.lognormal(0, 0.25, 3), rng.normal([0, 1, 2], 0.3)
            for phase in rng.uniform(0, 2 * np.pi, 6):
                stride = np.sin(np.linspace(0, 8 * np.pi, 64)[:, None] + phase + lags)
                series.append(rng.normal(style * stride, 0.2))
                labels.append(activity)
                metadata.append({"subject": subject})
    return {"series": series, "labels": labels, "metadata": metadata}


with mts.open(None) as db:
    db.add(**record(range(20)))
    measures = [mts.Eros(), mts.LogEuclidean(), mts.DTW()]
    by_window = mts.compare(db, measures)
    by_subject = mts.compare(db, measures, group="subject")
    print("Leaving out one window:", by_window, "", sep="\n")
    print("Leaving out the subject:", by_subject, "", sep="\n")

    newcomers = record(range(20, 60))
    found = db.search_many(newcomers["series"], k=1, measure=by_subject.best)
    error = np.mean(np.array([hits[0].label for hits in found]) != newcomers["labels"])
    print(f"Error of {by_subject[0].name} on 40 new people: {error:.0%}")

    nearest = db.pairs(measure=by_subject.best, k=1)
    subject = {item.id: item.metadata["subject"] for item in db.items()}
    own = np.mean([subject[first] == subject[second] for first, second, _ in nearest])
    print(f"Stored windows whose nearest neighbour is the same person's: {own:.0%}")
