"""What `learn_measure` learns, from which items, and what it refuses."""

from datetime import date

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist

import mtsindex as mts
from mtsindex.learn.embedding.learner import Learner
from mtsindex.learn.embedding.sample import Sample
from tests.support import datasets
from tests.support.generators import generate

ITEMS = generate("walks", 40)
CLASSES = np.arange(120) % 2
SIGNS = (2.0 * CLASSES - 1)[:, None]


@pytest.fixture(autouse=True)
def _few_ferns(monkeypatch):
    monkeypatch.setattr("mtsindex.learn.embedding.drawing.BANKS", 6)


def filled(items, labels=None, **fields):
    db = mts.open(None)
    db.add(items, labels=labels, **fields)
    return db


def error(measure, items, classes, stored):
    """Of the nearest neighbour, when the later items query the first `stored`."""
    points, classes = measure.transform(items), np.asarray(classes)
    nearest = cdist(points[stored:], points[:stored]).argmin(axis=1)
    return np.mean(classes[nearest] != classes[stored:])


@pytest.mark.parametrize(("name", "most"), [("JapaneseVowels", 0.03), ("OSULeaf", 0.08)])
def test_real_sets(name, most):
    series, labels, is_test = datasets.load(name)
    stored = np.count_nonzero(~is_test)
    measure = mts.learn_measure(filled(series[:stored], labels[:stored]))
    assert error(measure, series, labels, stored) <= most


def _level(noise):
    noise[:, :, 1] += SIGNS


def _correlation(noise):
    noise[:, :, 1] = SIGNS * noise[:, :, 0] + 0.3 * noise[:, :, 1]


def _order(noise):
    noise[:, :, 2] += SIGNS * np.linspace(-2, 2, noise.shape[1])


def _spike(noise):
    noise[np.arange(120), np.arange(120) % 37, 0] = 60 + 40 * SIGNS[:, 0]


@pytest.mark.parametrize("mark", [_level, _correlation, _order, _spike])
def test_it_sees_each_kind_of_difference_in_any_units(mark):
    noise = np.random.default_rng(0).normal(size=(120, 48, 3))
    mark(noise)
    items = noise * [1e-200, 1e-3, 1e90] + [0, 1e6, 0]
    items[0] = 1e99  # one wild item must not set the units
    assert error(mts.learn_measure(filled(items[:60], CLASSES[:60])), items, CLASSES, 60) <= 0.05


def test_labels_find_the_channels_that_matter_among_hundreds(monkeypatch):
    monkeypatch.undo()  # a few ferns would hardly see those channels
    items = np.random.default_rng(0).normal(size=(120, 20, 300))
    items[:, :, 290:] += 1.5 * SIGNS[:, :, None]
    db = filled(items[:60], np.where(np.arange(60) < 30, CLASSES[:60], None).tolist())
    assert error(mts.learn_measure(db), items, CLASSES, 60) <= 0.05


def test_more_classes_than_scores(monkeypatch):
    monkeypatch.setattr("mtsindex.learn.embedding.directions._MOST_CLASS_SCORES", 8)
    items, classes = np.random.default_rng(0).normal(ITEMS * 3, 0.2), np.arange(120) % 40
    measure = mts.learn_measure(filled(items[:80], classes[:80]))
    assert (measure.dimensions, error(measure, items, classes, 80)) == (8 + 96, 0)


@pytest.mark.parametrize(
    "labels",
    [None, ["one"] * 40, list(range(40)), [0.5, 0.5, *np.linspace(1, 2, 38)]],
    ids=["none", "one class", "names", "measurements"],
)
def test_labels_that_name_no_classes_are_not_used(labels):
    expected = mts.learn_measure(filled(ITEMS, CLASSES[:40]), labels=False).transform(ITEMS)
    assert_array_equal(mts.learn_measure(filled(ITEMS, labels)).transform(ITEMS), expected)


@pytest.mark.parametrize(
    "items",
    [ITEMS[:1], ITEMS[:2], ITEMS[:1] * 4, [np.zeros((7, 5))] * 4, [x[:1] for x in ITEMS[:4]]],
    ids=["one", "two", "equal", "zeros", "one step"],
)
def test_a_poor_sample_still_tells_later_items_apart(items):
    measure = mts.learn_measure(filled(items, CLASSES[: len(items)]))
    later = np.random.default_rng(0).normal(ITEMS[10:30] * 2, 0.01)
    assert pdist(measure.transform(later)).min() > 0
    assert error(measure, later, np.arange(40) % 20, 20) == 0


def test_units_and_offsets_do_not_matter():
    moved = np.array(ITEMS) * [1e-9, 1, 1e9, 3, 1] + [0, 1e7, 0, -5, 0]
    one, other = (mts.learn_measure(filled(x)).transform(x) for x in (ITEMS, moved))
    assert_allclose(pdist(one), pdist(other), atol=0.01)


def test_only_the_live_items_matter(monkeypatch, db):
    monkeypatch.setattr("mtsindex.learn.embedding.sample.MOST_ITEMS", 20)
    labels, metadata = list("abcd" * 10), [{"who": n % 3} for n in range(40)]
    db.add(ITEMS[:9], ids=range(35, 44), labels=["z"] * 9)
    db.compact()
    db.delete(range(35, 44))
    for part in slice(39, 19, -1), slice(19, None, -1):
        db.add(ITEMS[part], ids=range(40)[part], labels=labels[part], metadata=metadata[part])
    fresh = filled(ITEMS, labels, metadata=metadata)
    assert mts.learn_measure(db, group="who") == mts.learn_measure(fresh, group="who")


def test_the_sample_is_bounded_and_keeps_what_is_rare(monkeypatch):
    monkeypatch.setattr("mtsindex.learn.embedding.sample.MOST_ITEMS", 40)
    labels = ["rare"] * 3 + ["common"] * 500 + [None] * 497
    db = filled(np.zeros((1000, 2, 1)), labels, metadata=[{"who": n == 99} for n in range(1000)])
    ids = Sample(db, True, "who", None, np.random.default_rng(0)).ids
    assert len(set(ids)) == 40
    assert {0, 1, 2, 99} <= set(ids)
    assert np.count_nonzero(ids >= 503) == 10


def test_a_filter_hides_items_and_is_remembered():
    days = [{"day": date(2024, 1, 1 + n // 20)} for n in range(40)]
    db, seen = filled(ITEMS, CLASSES[:40], metadata=days), []
    measure = mts.learn_measure(db, where=days[0], channels=[2, 0], seed=3, progress=seen.append)
    alone = mts.learn_measure(filled(ITEMS[:20], CLASSES[:20]), channels=[2, 0], seed=3)
    assert_array_equal(measure.transform(ITEMS), alone.transform(ITEMS))
    assert seen[-1] == 20
    options = mts.Embedding.from_bytes(measure.to_bytes()).fit_options
    assert Learner.like(db, options).fit() == measure
    assert mts.DTW().fit_options is None


def test_a_fit_without_some_items_knows_nothing_of_their_labels():
    items, labels = generate("walks", 200), np.random.default_rng(0).integers(2, size=200)
    learner = Learner(filled(items, labels), True, None, None, None, 0)
    assert error(learner.fit(), items, labels, 100) == 0
    assert 0.35 < error(learner.fit(without=range(100, 200)), items, labels, 100) < 0.65
    with pytest.raises(mts.InputError, match="No item is left"):
        learner.fit(without=range(200))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": ["a"] * 40}, "labels must be True or False"),
        ({"seed": -1}, "seed must be at least 0"),
        ({"group": "who"}, "group must be one of the metadata fields"),
        ({"where": {"label": 7}}, "No item matches"),
        ({"channels": [5]}, "no channel 5"),
        ({"channels": [1, 1]}, "a channel twice"),
        ({"progress": "yes"}, "progress must be"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(mts.Error, match=message):
        mts.learn_measure(filled(ITEMS, CLASSES[:40]), **options)


def test_it_needs_a_database_with_items(db):
    with pytest.raises(mts.InputError, match="empty"):
        mts.learn_measure(db)
    with pytest.raises(mts.InputTypeError, match="Expected a database"):
        mts.learn_measure(ITEMS)
