"""The tolerances, and comparisons of answers that allow for ties."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import mtsindex as mts
from tests.support import naive

METHODS = ("auto", "tree", "scan")

ON_AXES = {"rtol": 0, "atol": 1e-6}  # eigenvectors are rounded to float32
ON_VALUES = {"rtol": 1e-9, "atol": 0}
ON_NORMALISED = {"rtol": 1e-9, "atol": 1e-12}  # equal shapes are at 0 only up to rounding


class Twins:
    """A measure by name and options, from which both the real one and its naive twin are made."""

    def __init__(self, name, **options):
        self.name = name
        self.options = options

    def __str__(self):
        return "-".join([self.name, *(f"{key}={value}" for key, value in self.options.items())])

    @property
    def measure(self):
        return getattr(mts, self.name)(**self.options)

    @property
    def tolerance(self):
        if self.name == "Eros":
            return ON_AXES
        return ON_NORMALISED if self.options.get("normalize") is True else ON_VALUES

    def scan(self, items):
        return naive.SCANS[self.name](items, **self.options)


DEFAULT_TWINS = (Twins("Eros"), Twins("DTW"), Twins("Euclidean"))


def answer(hits):
    """Ids and distances as plain pairs, to compare bit for bit."""
    return [(hit.id, hit.distance) for hit in hits]


def assert_nearest(hits, distances, k, tolerance):
    """The hits are the k nearest, given the true distance of each id. Near-ties may swap."""
    pairs = answer(hits)
    ids, found = [id_ for id_, _ in pairs], [distance for _, distance in pairs]
    assert len(set(ids)) == len(ids) == min(k, len(distances))
    assert_array_equal(np.lexsort((ids, found)), np.arange(len(ids)), "not by (distance, id)")
    assert_allclose(found, distances[ids], **tolerance, err_msg="a wrong distance")
    best = distances[naive.search(distances, k)]
    assert_allclose(found, best, **tolerance, err_msg="a nearer item was missed")


def assert_at_most(lower, upper, tolerance):
    assert lower <= upper * (1 + tolerance["rtol"]) + tolerance["atol"]
