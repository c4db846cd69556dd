"""The feedback loop. Every rating here is simulated from generated or published labels."""

import json
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mtsindex as mts
from mtsindex.learn.feedback import exploring
from reproduce import feedback, rk_band
from tests.support import datasets, naive, naive_feedback

STRATEGIES = pytest.mark.parametrize("strategy", ["explore", "paper"])


def filled(count=60, channels=1, ragged=False, **options):
    """A database of walks labelled 0, 1, 2, 0, ..., its items, and a query."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(20, 30, count + 1) if ragged else [24] * (count + 1)
    query, *items = (rng.normal(size=(steps, channels)).cumsum(axis=0) for steps in lengths)
    db = mts.open(None, threads=1)
    db.add(items, labels=np.arange(count) % 3, **options)
    return db, items, query


def by_label(loop):
    return {hit.id: [0, 1, 3][hit.label] for hit in loop.hits}


def visible(loop):
    return list(loop.hits), loop.measure, loop.query.tolist(), loop.ratings, loop.round, loop.done


@pytest.mark.parametrize("only_positives", [False, True])
def test_explore_equals_the_naive_ranking(only_positives):
    db, items, query = filled()
    loop = db.feedback(query, k=7, measure=mts.DTW(3), learn_band=False)
    for _ in range(3):
        loop.rate(dict.fromkeys(loop.hits.ids, 2) if only_positives else by_label(loop))
        scores = naive_feedback.explore_scores(
            query, items, loop.ratings, lambda a, b: naive.dtw(a, b, 3)
        )
        assert loop.hits.ids.tolist() == sorted(scores, key=scores.get)[:7]
        assert_allclose(loop.hits.distances, sorted(scores.values())[:7])
        assert_array_equal(loop.hits.labels, loop.hits.ids % 3)


@pytest.mark.parametrize("ranked_whole", [0, 1000])
def test_explore_shows_each_matching_item_once(ranked_whole, monkeypatch):
    monkeypatch.setattr(exploring, "RANKED_WHOLE", ranked_whole)
    db, _, query = filled()
    loop, shown = db.feedback(query, k=4, where={"$and": [{"id": {"$gte": 10}}]}), []
    while not loop.done:
        assert len(loop.hits) == min(4, 50 - len(shown))
        shown += loop.hits.ids.tolist()
        loop.rate(by_label(loop))
    assert sorted(shown) == list(range(10, 60))


def test_a_large_database_ranks_a_pool_with_each_positives_neighbours():
    db, items, query = filled(1500)
    loop = db.feedback(query, k=3, learn_band=False)
    far = db.search(query, 1500).ids[-5:].tolist()
    twins = db.add([items[each] + 1e-3 for each in far])
    loop.rate(dict.fromkeys(far, 3) | dict.fromkeys(loop.hits.ids, 0))
    first = loop.hits.ids.tolist()
    assert loop.hits.stats.refined < 100
    assert set(first + loop.rate(dict.fromkeys(first, 0)).ids[:2].tolist()) == set(twins)


def test_paper_follows_table_1():
    db, items, query = filled()
    loop = db.feedback(query, strategy="paper")
    assert loop.band == mts.Band.sakoe_chiba(24, 0)
    assert list(loop.hits) == list(db.search(query, measure=mts.DTW(0, 24)))
    for _ in range(2):
        before, ratings = loop.query, by_label(loop)
        loop.rate(ratings)
        liked = [each for each in sorted(ratings) if ratings[each]]
        weights = [3, *(ratings[each] for each in liked)]
        mean = mts.average([before, *(items[at] for at in liked)], weights, measure=loop.measure)
        assert_array_equal(loop.query, mean)
        assert list(loop.hits) == list(db.search(mean, measure=mts.DTW(loop.band)))


def test_paper_is_done_when_all_are_positive_or_nothing_changes():
    db, _, query = filled()
    for rating in (0, 3):
        loop = db.feedback(query, strategy="paper", refine_query=False)
        band = loop.band
        loop.rate({loop.hits[0].id: rating})
        assert not loop.done
        loop.rate(dict.fromkeys(loop.hits.ids, rating))
        assert loop.done
        assert loop.band == band  # there was never both a positive and a negative


@pytest.mark.parametrize("learn_band", [False, True])
@pytest.mark.parametrize("refine_query", [False, True])
def test_switches(learn_band, refine_query):
    def bump(at, height=1.0):
        return height * np.exp(-((np.arange(40) - at) ** 2) / 4)

    db = mts.open(None)
    db.add([bump(17), bump(23), bump(20, 0.5), bump(20, 0.4)])
    loop = db.feedback(bump(20), strategy="paper", learn_band=learn_band, refine_query=refine_query)
    loop.rate({0: 3, 1: 1, 2: 0, 3: 0})
    assert any(loop.band.radii) == learn_band
    assert np.array_equal(loop.query[:, 0], bump(20)) != refine_query
    assert not learn_band or set(loop.hits.ids[:2]) == {0, 1}


def test_explore_with_both_switches_off_pages_through_a_search():
    db, _, query = filled(ragged=True)
    loop = db.feedback(query, learn_band=False, refine_query=False)
    assert list(loop.rate(by_label(loop))) == list(db.search(query, 20)[10:])


@STRATEGIES
def test_the_latest_rating_counts_and_undo_goes_back(strategy):
    db, _, query = filled()
    loop, states = db.feedback(query, strategy=strategy), []
    for ratings in (by_label(loop), {59: 3}, {np.int64(59): np.int8(0)}):
        states.append(visible(loop))
        loop.rate(ratings)
    assert (loop.ratings[59], loop.round) == (0, 4)
    while states:
        loop.undo()
        assert visible(loop) == states.pop()
    with pytest.raises(mts.Error, match="nothing to undo"):
        loop.undo()


@STRATEGIES
def test_a_bad_rating_changes_nothing(strategy):
    db, _, query = filled()
    loop = db.feedback(query, strategy=strategy)
    before = visible(loop), loop.to_json()
    bad = [{1: 3, 2: rating} for rating in (4, -1, 1.5, True, "3", None)]
    bad += [{1: 3, id: 0} for id in (60, "2", 2.5, None, 2**70)]
    for ratings in [*bad, {}, [3, 0], None]:
        with pytest.raises(mts.Error):
            loop.rate(ratings)
        assert (visible(loop), loop.to_json()) == before


@pytest.mark.parametrize("text_ids", [False, True])
@pytest.mark.parametrize(
    ("strategy", "measure"),
    [
        ("explore", None),
        ("explore", mts.LogEuclidean(channels=["z", "x"])),
        ("explore", mts.DTW(None, normalize=True)),
        ("paper", None),
        ("paper", mts.DTW(length=16, channels=[2, 0, 1], scale={"x": 3})),
    ],
)
def test_a_saved_loop_resumes_where_it_was(strategy, measure, text_ids, monkeypatch):
    monkeypatch.setattr(exploring, "RANKED_WHOLE", 0)
    ids = [str(at) for at in range(60)] if text_ids else None
    db, _, query = filled(60, 3, ragged=True, ids=ids, channel_names=["x", "y", "z"])
    loop = db.feedback(query, strategy=strategy, measure=measure, k=5)
    for _ in range(3):
        resumed = mts.Feedback.from_json(db, loop.to_json())
        assert visible(resumed) == visible(loop)
        ratings = by_label(loop)
        assert list(resumed.rate(ratings)) == list(loop.rate(ratings))
    resumed = mts.Feedback.from_json(db, loop.to_json())
    assert list(resumed.undo()) == list(loop.undo())


def test_filters_survive_saving_and_the_callers_changes():
    start = datetime(2024, 5, 1)
    moments = [start + timedelta(days=at) for at in range(60)]
    metadata = [{"at": each, "utc": each.replace(tzinfo=UTC), "n": 1} for each in moments]
    db, _, query = filled(metadata=metadata)
    where = {
        "at": {"$gte": date(2024, 5, 3), "$ne": np.datetime64("2024-05-04T00:00")},
        "$or": [{"utc": {"$lt": datetime(2024, 5, 9, tzinfo=UTC)}}, {"id": {"$in": {50}}}],
        "n": {"$lt": np.inf, "$nin": np.array([2, 3])},
    }
    loop = db.feedback(query, where=where)
    where.clear()
    resumed = mts.Feedback.from_json(db, loop.to_json())
    for each in (loop, resumed):
        assert sorted(each.rate({2: 3}).ids) == [4, 5, 6, 7, 50]


def test_damaged_state_is_refused():
    db, _, query = filled()
    loop = db.feedback(query)
    loop.rate(by_label(loop))
    text = loop.to_json()
    damaged = ["", "[]", text[:-9], None, json.dumps(json.loads(text) | {"rounds": []})]
    for part, names in [("settings", loop._settings._fields), ("rounds", loop._rounds[0]._fields)]:
        for name in names:
            for value in ([[None]], 1.5):
                saved = json.loads(text)
                (saved[part][-1] if part == "rounds" else saved[part])[name] = value
                damaged.append(json.dumps(saved))
    for each in damaged:
        with pytest.raises(mts.Error):
            mts.Feedback.from_json(db, each)


@STRATEGIES
def test_deleted_items_do_not_break_the_loop(strategy):
    db, _, query = filled()
    loop = db.feedback(query, strategy=strategy)
    gone = loop.hits.ids.tolist()
    loop.rate(by_label(loop))
    ratings, text = by_label(loop), loop.to_json()
    db.delete(gone := gone + list(ratings))
    for each in (loop, mts.Feedback.from_json(db, text)):
        for page in (each.rate(ratings), each.undo(), each.undo()):
            assert len(page) == 10
            assert not set(page.ids) & set(gone)
    db.delete(range(60))
    assert not len(loop.rate(ratings))
    assert loop.done


@STRATEGIES
def test_the_length_stays_fixed_so_one_cache_serves_all_rounds(strategy, db):
    _, items, query = filled(ragged=True)
    db.add(items, labels=np.arange(60) % 3)
    db.compact()
    loop = db.feedback(query, strategy=strategy)
    size = db.info().cache_bytes
    for _ in range(3):
        loop.rate(by_label(loop))
    assert db.info().cache_bytes == size
    db.add([np.zeros(5000)])
    loop.rate(by_label(loop))
    assert len(loop.band) == naive.mean_length(items)


@STRATEGIES
def test_a_query_may_hold_only_the_chosen_channels(strategy):
    db, _, query = filled(channels=3)
    options = {"strategy": strategy, "measure": mts.DTW(channels=[2, 0], scale=[1, 2, 3])}
    whole, narrow = db.feedback(query, **options), db.feedback(query[:, [2, 0]], **options)
    ratings = by_label(whole)
    assert list(whole.rate(ratings)) == list(narrow.rate(ratings))
    assert_array_equal(narrow.query, whole.query[:, [2, 0]])


@STRATEGIES
def test_an_empty_database_is_done_at_once(strategy, db):
    assert db.feedback([1, 2, 3], strategy=strategy).done


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategy": "rocchio"}, "strategy must be one of"),
        ({"strategy": "paper", "measure": mts.Euclidean()}, "under DTW"),
        ({"k": 0}, "at least 1"),
        ({"learn_band": "no"}, "True or False"),
        ({"where": {"label": {"$near": 1}}}, "unknown operator"),
    ],
)
def test_bad_options(options, message):
    db, _, query = filled()
    with pytest.raises(mts.Error, match=message):
        db.feedback(query, **options)


def test_precision_counts_ranks_with_and_without_rated_items():
    ranking, relevant = np.array([5, 1, 6, 2]), np.array([1, 2])
    assert rk_band.precisions(ranking, relevant).tolist() == [1 / 2, 2 / 4]
    assert rk_band.among_unrated(ranking, relevant, [5, 1]) == 1 / 2


def test_feedback_helps_on_gunpoint():
    outcomes = rk_band.experiment(datasets.load("GunPoint"), 150, queries=6, seed=0)
    first, *_, last = rk_band.curves(outcomes["paper"]).mean(axis=1)
    assert last > first
    found = feedback.mean_found(datasets.load("GunPoint"), 150, queries=6, seed=0)
    assert found["explore under DTW"] > found["paging under DTW"] > found["paper"]
    assert found["explore under an embedding"] > found["paging under an embedding"]


def test_the_commands(tmp_path, capsys):
    values = np.random.default_rng(0).normal(size=(24 * 8, 1))
    arrays = {"offsets": np.arange(25) * 8, "labels": np.arange(24) % 2, "is_test": np.zeros(24)}
    for name in feedback.LENGTHS:
        np.savez(tmp_path / f"{name}.npz", values=values, **arrays)
    for command in (rk_band, feedback):
        command.main([str(tmp_path), "--out", str(tmp_path / "out"), "--queries", "1"])
    assert "| explore under DTW | 10.0 | 10.0 | 10.0 | 10.0 | 40.0 |" in capsys.readouterr().out
    written = {each.name for each in (tmp_path / "out").iterdir()}
    assert written == {"figure5.png", "rk_band.md", "feedback.md"}


def test_a_saved_loop_may_start_with_ratings(db):
    db.add(np.random.default_rng(0).normal(size=(3, 8, 1)))
    saved = json.loads(db.feedback(np.arange(8), strategy="paper").to_json())
    saved["rounds"][0]["ratings"] = [[0, 0], [1, 0], [2, 0]]
    assert not mts.Feedback.from_json(db, json.dumps(saved)).done
    with pytest.raises(mts.Error, match="database first"):
        mts.Feedback(np.arange(8), db)
