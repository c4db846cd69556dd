"""Slow, obvious twins of precision_recall and calibrate, for items in order of id."""

import numpy as np


def rankings(items, labels, groups, passes, scan_of):
    """For each judged query: its label, and the labels and distances of its answers, in order.

    `scan_of(others)` gives a function from a query to its distances from `others`.
    """
    judged = [at for at in range(len(items)) if passes[at] and labels[at] is not None]
    for query in judged:
        others = [at for at in range(len(items)) if groups[at] != groups[query]]
        distances = scan_of([items[at] for at in others])(items[query])
        ranked = sorted((d, at) for d, at in zip(distances, others, strict=True) if at in judged)
        yield labels[query], [labels[at] for _, at in ranked], [d for d, _ in ranked]


def precision_recall(ranked):
    """Precision and the number of queries at each r, and the 1-NN error."""
    precisions = [[] for _ in range(10)]
    for label, answers, _ in ranked:
        ranks = [rank for rank, answer in enumerate(answers, 1) if answer == label]
        for r, rank in enumerate(ranks[:10], 1):
            precisions[r - 1].append(r / rank)
    means = [np.mean(each) if each else np.nan for each in precisions]
    return means, [len(each) for each in precisions], np.mean(np.array(precisions[0]) < 1)


def open_set_rates(ranked, threshold):
    """False accepts, with every class weighted alike; false rejects; and wrong labels."""
    accepts, rejects, wrong = {}, [], []
    for label, answers, distances in ranked:
        strangers = [d for d, answer in zip(distances, answers, strict=True) if answer != label]
        accepts.setdefault(label, []).append(strangers[0] <= threshold)
        if label in answers:
            rejects.append(distances[0] > threshold)
            wrong.append(distances[0] <= threshold and answers[0] != label)
    return np.mean([np.mean(each) for each in accepts.values()]), np.mean(rejects), np.mean(wrong)
