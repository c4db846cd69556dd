"""The feedback loop under an embedding."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mtsindex as mts
from mtsindex.learn.feedback import regression
from tests.learn.test_feedback import by_label, filled, visible
from tests.support import naive_feedback


@pytest.fixture(scope="module")
def measure():
    return mts.learn_measure(filled(channels=3)[0], channels=[2, 0])


@pytest.mark.parametrize("only_positives", [False, True])
def test_pages_equal_scikit_learns_kernel_ridge(measure, only_positives):
    db, items, query = filled(channels=3)
    vectors = measure.transform([*items, query])
    loop = db.feedback(query[:, [2, 0]], k=7, measure=measure)
    for _ in range(6):  # the examples come to fill three blocks
        loop.rate(dict.fromkeys(loop.hits.ids, 2) if only_positives else by_label(loop))
        scores = naive_feedback.regression_scores(vectors[-1], vectors[:-1], loop.ratings)
        assert loop.hits.ids.tolist() == sorted(scores, key=scores.get)[:7]
        assert_allclose(loop.hits.distances, sorted(scores.values())[:7], atol=1e-5)
        assert_array_equal(loop.hits.labels, loop.hits.ids % 3)


@pytest.mark.parametrize("kind", [int, str])
def test_a_page_depends_only_on_the_live_items_and_the_ratings(measure, kind, monkeypatch):
    _, items, query = filled(30, channels=3)
    items, ids = np.array(items * 3), np.arange(90).astype(kind)  # copies tie
    ratings = {kind(at): at % 4 for at in range(20)}
    with mts.open(None, threads=1) as db:
        db.add(items, ids=ids)
        expected = db.feedback(query, measure=measure).rate(ratings)
    assert len(set(expected.distances)) < len(expected)

    monkeypatch.setattr(regression, "_TASK_PAIRS", 230)
    with mts.open(None, threads=2) as db:
        db.add(items[:1] * 2, ids=[kind(99)])
        for some in np.split(np.random.default_rng(0).permutation(90), [70, 85]):
            db.add(items[some], ids=ids[some])
        loop = db.feedback(query, measure=measure)
        loop.rate({kind(99): 3, kind(4): 3, kind(50): 0})
        loop.undo()
        loop.rate({kind(99): 3, kind(4): 3})
        db.delete([kind(99)])
        for id in reversed(ratings):
            loop.rate({id: ratings[id]})
        assert list(loop.hits) == list(expected)


def test_each_matching_item_is_shown_once_and_any_item_can_teach(measure):
    db, _, _ = filled(channels=3)
    loop, shown = db.feedback(db.get(30), k=8, measure=measure, where={"id": {"$gte": 25}}), []
    assert list(loop.rate({0: 3})) != list(loop.rate({0: 0}))
    db.delete([0])
    while not loop.done:
        shown += loop.hits.ids.tolist()
        loop.rate(by_label(loop))
    assert sorted([*shown, 30]) == list(range(25, 60))


def test_too_many_ratings_change_nothing(measure, monkeypatch):
    monkeypatch.setattr(regression, "MAX_RATINGS", 9)
    db, _, query = filled(channels=3)
    loop = db.feedback(query, measure=measure)
    before = visible(loop)
    with pytest.raises(mts.InputError, match=r"10 ratings, and the limit .* is 9"):
        loop.rate(by_label(loop))
    assert visible(loop) == before


@pytest.mark.parametrize("is_default", [False, True])
def test_a_saved_loop_holds_the_embedding_once_or_only_its_digest(measure, is_default):
    db, _, query = filled(channels=3)
    db.set_default_measure(measure if is_default else None)
    loop = db.feedback(query, measure=None if is_default else measure)
    for _ in range(3):
        loop.rate(by_label(loop))
    text = loop.to_json()
    assert len(text) < (5000 if is_default else 1.4 * len(measure.to_bytes()))
    resumed = mts.Feedback.from_json(db, text)
    assert visible(resumed) == visible(loop)
    assert resumed.measure == measure
    assert list(resumed.undo()) == list(loop.undo())


def test_a_changed_default_or_a_damaged_measure_is_refused(measure):
    db, _, query = filled(channels=3)
    db.set_default_measure(measure)
    loop = db.feedback(query)
    text = loop.to_json()
    for other in (None, mts.learn_measure(db, seed=1)):
        db.set_default_measure(other)
        with pytest.raises(mts.InputError, match="default measure that the database no longer"):
            mts.Feedback.from_json(db, text)
        assert mts.Feedback.from_json(db, loop.to_json()).measure == measure

    saved = json.loads(loop.to_json())
    whole = saved["rounds"][0]["measure"]
    for damaged in (
        None,
        {"default": 1},
        *(whole | {"base64": x} for x in ("é", whole["base64"][:-400])),
    ):
        saved["rounds"][0]["measure"] = damaged
        with pytest.raises(mts.InputError, match="not a saved feedback loop"):
            mts.Feedback.from_json(db, json.dumps(saved))
