"""precision_recall, compare and calibrate against brute force, on generated data."""

import json
import pickle
import tracemalloc
from functools import partial

import numpy as np
import pytest

import mtsindex as mts
from tests.support import naive, naive_evaluation
from tests.support.measures import PeakScaled, one_sided, peak_scaled_scan, scan_of

COUNT = 90
RANKS = "mtsindex.learn.evaluation.ranks"


def study(seed=0, count=COUNT, lengths=(12, 13)):
    """Weakly separated classes. Subject 0 is a large group, and the others are small."""
    rng = np.random.default_rng(seed)
    labels = [*rng.choice(4, count - 2, p=[0.4, 0.3, 0.2, 0.1]).tolist(), 9, None]
    mixes = np.eye(3) + 0.3 * rng.normal(size=(10, 3, 3))
    items = [
        rng.normal(size=(rng.integers(*lengths), 3)) @ mixes[label or 0] * rng.uniform(1, 3)
        for label in labels
    ]
    items[5] = items[4].copy()  # a tie
    subjects = np.where(rng.random(count) < 0.45, 0, rng.integers(1, 9, count)).tolist()
    metadata = [{"subject": each, "day": at % 5} for at, each in enumerate(subjects)]
    return items, labels, metadata


def stored(items, labels, metadata=None, **options):
    db = mts.open(None, **options)
    db.add(items, labels=labels, metadata=metadata)
    return db


def with_history(items, labels, metadata):
    """The same items under the same ids, shuffled over several writes, with others deleted."""
    db, rng = mts.open(None, threads=2), np.random.default_rng(1)
    for turn, rows in enumerate(np.split(rng.permutation(len(items)), [60, 80])):
        db.add(
            [*(items[at] for at in rows), 1e3 * rng.normal(size=(12, 3))],
            ids=[*rows, 1000 + turn],
            labels=[*(labels[at] for at in rows), 0],
            metadata=[*(metadata[at] for at in rows), {}],
        )
    db.delete([1000, 1001, 1002])
    return db


def ranked(data, scan_of, group, where):
    items, labels, metadata = data
    groups = [each[group] for each in metadata] if group else range(len(items))
    passes = [where is None or each["day"] != 0 for each in metadata]
    return list(naive_evaluation.rankings(items, labels, groups, passes, scan_of))


@pytest.fixture(params=["indexed", "scanned", "searched"])
def _each_route(request, monkeypatch):
    monkeypatch.setattr(f"{RANKS}._has_small_classes", lambda *_: request.param != "searched")
    if request.param == "scanned":  # in several tiles, of items that are prepared as needed
        monkeypatch.setattr(f"{RANKS}._RankCounter._prefers_scan", lambda *_: True)
        monkeypatch.setattr(f"{RANKS}._TILE_VALUES", 100)
        monkeypatch.setattr("mtsindex.learn.evaluation.holdout._MOST_VALUES", 1000)
    monkeypatch.setattr(f"{RANKS}._ROUND_SECONDS", 1e-9)  # as in a large database
    monkeypatch.setattr(f"{RANKS}._MOST_ROUNDS", 3)
    monkeypatch.setattr(f"{RANKS}._MOST_ITEMS_FOR_BOUNDS", 0)


PROTOCOLS = [(None, None), ("subject", None), ("subject", {"day": {"$ne": 0}})]
MEASURES = [
    ("Eros", {}),
    ("Eros", {"weights": "raw", "aggregate": "max", "scale": (1, 2, 3)}),
    ("Eros", {"aggregate": "min", "channels": (2, 0)}),
    ("DTW", {"normalize": "center"}),
    ("Euclidean", {}),
]


@pytest.mark.parametrize(("group", "where"), PROTOCOLS)
@pytest.mark.parametrize(("name", "options"), MEASURES)
@pytest.mark.usefixtures("_each_route")
def test_precision_equals_brute_force(name, options, group, where):
    data = study(lengths=(9, 15) if name == "DTW" else (12, 13))
    answers = ranked(data, lambda others: naive.SCANS[name](others, **options), group, where)
    precision, counts, error = naive_evaluation.precision_recall(answers)
    measure = getattr(mts, name)(**options)
    result = mts.precision_recall(with_history(*data), measure, group=group, where=where)
    np.testing.assert_allclose(result.precision, precision, rtol=1e-12)
    assert result.mean_precision == pytest.approx(np.average(precision, weights=counts))
    assert (result.counts.tolist(), result.error) == (counts, error)
    assert (result.items, result.unmatched, result.unlabelled) == (len(answers), 1, 1)


@pytest.mark.parametrize(("group", "where"), PROTOCOLS)
@pytest.mark.parametrize(
    ("measure", "scan"),
    [(mts.Custom(one_sided), scan_of(one_sided)), (PeakScaled(), peak_scaled_scan)],
)
@pytest.mark.parametrize("classmates", [0, 400])
def test_a_measure_from_outside_is_scored_exactly(
    monkeypatch, classmates, measure, scan, group, where
):
    monkeypatch.setattr(f"{RANKS}._MOST_CLASSMATES", classmates)
    data = study(lengths=(9, 15))
    precision, counts, error = naive_evaluation.precision_recall(ranked(data, scan, group, where))
    db = with_history(*data)
    result = mts.precision_recall(db, measure, group=group, where=where)
    np.testing.assert_allclose(result.precision, precision, rtol=1e-12)
    assert (result.counts.tolist(), result.error) == (counts, error)
    assert mts.calibrate(db, measure, group=group, where=where).known_queries == counts[0]


def test_centring_changes_no_score_of_a_measure_on_covariances():
    db = stored(*study())
    for kind in (mts.Eros, mts.LogEuclidean, mts.SPCA):
        centred, plain = (mts.precision_recall(db, kind(normalize=x)) for x in ("center", False))
        assert centred.precision.tolist() == plain.precision.tolist()


@pytest.mark.parametrize("aggregate", ["mean", "min", "max"])
def test_weights_after_deletes_equal_those_of_a_fresh_database(aggregate):
    items = study(count=12, lengths=(1, 6))[0]  # with null components, and a repeated item
    measure, db = mts.Eros("raw", aggregate), stored(items, None)
    for first in range(len(items) - 1):
        db.delete([first])
        fresh = stored(items[first + 1 :], None).search(items[0], measure=measure)
        assert db.search(items[0], measure=measure).measure == fresh.measure


def test_a_sample_depends_on_its_seed_and_not_on_history():
    plain, shuffled = stored(*study(), threads=1), with_history(*study())
    first, same, other = (
        mts.precision_recall(db, queries=20, seed=seed).to_dict()
        for db, seed in ((plain, 3), (shuffled, 3), (plain, 4))
    )
    assert first == same != other
    assert first["queries"] == 20


def test_a_large_database_is_sampled_in_little_memory():
    count = 4000
    db = stored(np.random.default_rng(0).normal(size=(count, 6, 2)), np.arange(count) % 3)
    mts.precision_recall(db, queries=5)
    tracemalloc.start()
    result = mts.precision_recall(db)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (result.queries, result.items) == (1000, count)
    assert peak < 1000 * count  # an eighth of the queries' distances


@pytest.mark.parametrize("function", [mts.precision_recall, mts.compare, mts.calibrate])
@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (None, {}, "has a label"),
        ([1] * 6, {}, "same label"),
        (range(6), {}, "No label has two"),
        ([0, 1] * 3, {"group": "subjet"}, r"\['part', 'subject'\]"),
        ([0, 1] * 3, {"group": np.arange(6)}, "name of one of"),
        ([0, 1] * 3, {"group": "part"}, "5 labelled items have no 'part'"),
        ([0, 1] * 3, {"group": "subject"}, "two values of 'subject'"),
        ([0, 1] * 3, {"where": {"subject": 7}}, "No item matches"),
        ([0, 1] * 3, {"queries": 0}, "at least 1"),
        ([0, 1] * 3, {"queries": "some"}, "'all'"),
        ([0, 1] * 3, {"seed": None}, "seed"),
    ],
)
def test_what_cannot_be_scored_is_refused(function, labels, options, message):
    metadata = [{"subject": at % 2, "part": None if at else 1} for at in range(6)]
    with pytest.raises(mts.Error, match=message):
        function(stored(study()[0][:6], labels, metadata), **options)


def test_an_empty_database_and_arrays_are_refused():
    with pytest.raises(mts.InputError, match="empty"):
        mts.compare(mts.open(None))
    with pytest.raises(mts.InputTypeError, match=r"mts\.open"):
        mts.compare(np.zeros((4, 5, 2)))


def test_a_comparison_is_a_plain_ordered_value():
    items, labels, metadata = study(lengths=(9, 15))
    with stored(items, labels, metadata) as db:
        result = mts.compare(db, group="subject")
        for row in result:
            alone = mts.precision_recall(db, row.measure, group="subject", queries="all")
            assert row.scores.to_dict() == alone.to_dict()
    frame = pickle.loads(pickle.dumps(result)).to_pandas()
    assert frame["precision"].is_monotonic_decreasing
    assert (len(frame), result.skipped) == (19, {})
    assert result.best == result[frame["measure"][0]].measure
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["best"] == result[0].name
    assert result.usage in str(result)


def test_a_scaled_form_wins_when_one_unit_drowns_the_rest():
    rng, labels = np.random.default_rng(0), np.arange(40) % 2
    items = rng.normal(size=(40, 20, 3)) * [1e4, 1, 1]
    items[labels == 1, :, 1] += 5  # a level, which normalising removes
    db = stored(items, labels)
    result = mts.compare(db)
    assert "scale='auto'" in result.usage
    assert result[0].scores.error == 0 < result["DTW()"].scores.error


def test_measures_that_do_not_apply_are_skipped_with_the_reason():
    rng = np.random.default_rng(0)
    db = stored(rng.normal(size=(4, 40_000, 1)), [0, 0, 1, 1])
    measures = {"axes": mts.Eros(), "free": mts.DTW(None), "slow": mts.DTW(), "e": mts.Euclidean()}
    result = mts.compare(db, measures, max_seconds=0.1)
    assert [row.name for row in result] == ["e"]
    for name, reason in (("axes", "one channel"), ("free", "limits"), ("slow", "max_seconds")):
        assert reason in result.skipped[name]
        assert f"Skipped {name}" in str(result)
        assert (name in result, "e" in result) == (False, True)
        with pytest.raises(KeyError, match=reason):
            result[name]
    with pytest.raises(mts.InputError, match="one channel"):
        mts.compare(db, [mts.Eros()])
    with pytest.raises(mts.InputTypeError, match="'dtw'"):
        mts.compare(db, "dtw")


def test_only_a_field_that_leaks_is_reported():
    rng, subjects = np.random.default_rng(0), np.arange(60) // 5
    items = rng.normal(size=(12, 10, 2))[subjects] + 0.1 * rng.normal(size=(60, 10, 2))
    metadata = [
        {"subject": each, "site": "one", "diagnosis": each % 2, "trial": at % 5}
        for at, each in enumerate(subjects)
    ]
    db = stored(items, subjects % 2, metadata)
    result = mts.compare(db, [mts.Euclidean()])
    assert result.leaks == (("subject", 1, pytest.approx(4 / 29)),)
    assert "group='subject'" in str(result)
    assert not mts.compare(db, [mts.Euclidean()], group="subject").leaks


@pytest.mark.parametrize(("group", "where"), PROTOCOLS)
def test_calibrated_rates_equal_brute_force(group, where):
    data = study()
    weights = naive.eros_weights([naive.spectrum(item) for item in data[0]])
    answers = ranked(data, lambda others: naive.eros_scan(others, weights), group, where)
    db = with_history(*data)
    equal, strict, lenient = results = [
        mts.calibrate(db, group=group, where=where, **target)
        for target in ({}, {"false_accept": 0.75}, {"false_reject": 0.1})
    ]
    for result in results:
        rates = result.observed_false_accept, result.false_reject, result.mislabelled
        assert rates == pytest.approx(naive_evaluation.open_set_rates(answers, result.threshold))
    _, accepts, rejects = equal.curve
    assert (
        max(equal.observed_false_accept, equal.false_reject) == np.maximum(accepts, rejects).min()
    )
    assert strict.false_accept <= 0.75
    assert lenient.false_reject <= 0.1
    bounds = (accepts * equal.classes + 2) / (equal.classes + 1)
    assert strict.false_reject == rejects[bounds <= 0.75 + 1e-12].min()
    assert lenient.observed_false_accept == accepts[rejects <= 0.1].min()
    assert json.loads(json.dumps(equal.to_dict()))["threshold"] == equal.threshold
    assert len(equal.to_pandas()) == len(accepts)


def classes_of(rng, count, size, noise):
    """Series in classes of `size`, each spread around its own random shape."""
    return rng.normal(rng.normal(size=(count, 4, 1)).repeat(size, axis=0), noise)


@pytest.mark.parametrize(
    ("classes", "noise", "examples", "rate"),
    [(5, 0.4, 0, 0.334), (9, 0.4, 0, 0.2), (9, 0.4, 0, 0.35), (3, 0.4, 50, 0.05)],
)
def test_the_measured_false_accept_rate_is_at_most_the_request(classes, noise, examples, rate):
    rng, measured = np.random.default_rng(0), []
    for _ in range(60):
        db = stored(classes_of(rng, classes, 4, noise), np.arange(classes).repeat(4))
        unknown = classes_of(rng, examples, 1, noise) if examples else None
        c = mts.calibrate(db, mts.Euclidean(), false_accept=rate, unknown=unknown)
        assert c.observed_false_accept < c.false_accept <= rate
        new = classes_of(rng, 200, 1, noise)
        found = db.search_many(new, 1, measure=c.measure, max_distance=c.threshold)
        measured.append(np.mean([len(hits) for hits in found]))
    assert rate / 5 < np.mean(measured) <= rate


def test_a_refusal_names_the_lowest_rate_and_the_examples_that_lift_it():
    rng = np.random.default_rng(0)
    db = stored(classes_of(rng, 5, 40, 0.3), np.arange(5).repeat(40))
    calibrate, others = partial(mts.calibrate, db, mts.Euclidean()), classes_of(rng, 99, 1, 0.3)
    with pytest.raises(mts.InputError, match=r"5 classes.* is false_accept=0\.334\..* 99 examples"):
        calibrate(false_accept=0.01)
    assert calibrate(false_accept=0.334).false_accept == 2 / 6
    with pytest.raises(mts.InputError, match=r"98 examples.* is false_accept=0\.0102\."):
        calibrate(false_accept=0.01, unknown=others[:98])
    where = {"label": {"$lt": 2}}
    c = calibrate(false_accept=0.01, unknown=iter(others), where=where)
    assert (c.false_accept, c.unknown_queries, c.classes) == (0.01, 99, 0)
    nearest = [hits[0].distance for hits in db.search_many(others, measure=c.measure, where=where)]
    assert c.curve.thresholds[c.curve.false_accept > 0][0] == min(nearest) > c.threshold


@pytest.mark.parametrize("measure", [mts.Eros("raw"), mts.Euclidean()], ids=repr)
def test_a_calibrated_measure_keeps_its_distances_as_items_are_added(measure):
    items, labels, _ = study()
    db = stored(items, labels)
    frozen = mts.calibrate(db, measure).measure

    def distances(measure):
        return db.search(items[0], measure=measure, where={"id": {"$lt": COUNT}}).distances.tolist()

    before = distances(frozen)
    db.add(np.random.default_rng(0).normal(size=(30, 50, 3)) * [50, 1, 1])
    assert before == distances(frozen) != distances(measure)


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        ({"false_accept": 5}, "share"),
        ({"false_accept": False}, "share"),
        ({"false_reject": np.nan}, "share"),
        ({"false_accept": 0.1, "false_reject": 0.1}, "not both"),
        ({"false_accept": 0}, "distance 0"),
        ({"unknown": []}, "unknown is empty"),
        ({"unknown": np.ones((4, 20, 7))}, "channels"),
    ],
)
def test_targets_that_cannot_be_met_are_refused(targets, message):
    with pytest.raises(mts.InputError, match=message):
        mts.calibrate(stored(study()[0][:6], [0, 1] * 3), **targets)


@pytest.mark.parametrize(("group", "where"), PROTOCOLS)
@pytest.mark.parametrize("name", ["DTW", "Euclidean"])
@pytest.mark.usefixtures("_each_route")
def test_many_small_classes_with_many_ties(name, group, where):
    rng, metadata = np.random.default_rng(0), study()[2]
    items = list(rng.integers(2, size=(COUNT, 4, 3)).astype(float))
    labels = [*[0] * 14, *rng.integers(1, 16, COUNT - 14).tolist()]
    data = items, labels, metadata
    answers = ranked(data, naive.SCANS[name], group, where)
    precision, counts, error = naive_evaluation.precision_recall(answers)
    result = mts.precision_recall(
        with_history(*data), getattr(mts, name)(), group=group, where=where
    )
    np.testing.assert_allclose(result.precision, precision, rtol=1e-12)
    assert (result.counts.tolist(), result.error) == (counts, error)


def test_counting_finds_the_same_neighbours_as_searches(monkeypatch):
    rng, subjects = np.random.default_rng(0), np.arange(120) // 4
    items = rng.integers(6, size=(30, 6, 1))[subjects] + rng.integers(2, size=(120, 6, 1))
    db = stored(items, np.arange(120) % 15, [{"subject": each} for each in subjects])
    counted = mts.compare(db, [mts.Euclidean()])
    monkeypatch.setattr(f"{RANKS}._MOST_CLASSMATES", 0)
    assert counted.leaks == mts.compare(db, [mts.Euclidean()]).leaks != ()


@pytest.mark.parametrize("queries", ["all", 25])
def test_counting_scores_every_measure_as_searches_do(monkeypatch, queries):
    items, labels, metadata = study(lengths=(2, 15))
    items[10:20] = items[30:40]
    db = with_history(items, labels, metadata)
    monkeypatch.setattr(f"{RANKS}._ROUND_SECONDS", 1e-5)
    monkeypatch.setattr(f"{RANKS}._LEAST_PAIRS_TO_SAMPLE", 0)
    counted = mts.compare(db, queries=queries)
    monkeypatch.setattr(f"{RANKS}._MOST_CLASSMATES", 0)
    searched = mts.compare(db, queries=queries)
    assert [row.scores.to_dict() for row in counted] == [row.scores.to_dict() for row in searched]


@pytest.mark.exactness
@pytest.mark.parametrize(("noise", "outlier"), [(0, 0), (1e-8, 0), (1, 1e20)])
def test_ranks_at_unequal_lengths_survive_float32(noise, outlier):
    """Exact ties, gaps that float32 cannot see, and an item that dwarfs all others."""
    rng, (_, labels, metadata) = np.random.default_rng(0), study()
    shapes = [(rng.integers(1, 8), 3) for _ in labels]
    items = [rng.integers(2, size=shape) + noise * rng.normal(size=shape) for shape in shapes]
    items[0] += outlier
    data = items, labels, metadata
    answers = ranked(data, naive.SCANS["DTW"], None, None)
    precision, counts, error = naive_evaluation.precision_recall(answers)
    result = mts.precision_recall(with_history(*data), mts.DTW())
    np.testing.assert_allclose(result.precision, precision, rtol=1e-12)
    assert (result.counts.tolist(), result.error) == (counts, error)


def test_the_reason_for_a_skip_keeps_the_options_that_it_names():
    def options(message):
        return [part.name for part in message.parts if not isinstance(part, str)]

    db = stored(*study())
    result = mts.compare(db, {"one": mts.Eros(channels=[0]), "all": mts.DTW()})
    assert options(result.skipped["one"]) == ["measure", "measure"]
    with pytest.raises(mts.InputError) as refusal:
        mts.compare(db, [mts.DTW()], max_seconds=0)
    assert options(refusal.value.message) == ["max_seconds", "queries"]


@pytest.mark.parametrize("where", [None, {"id": {"$gte": 4}}])
def test_a_threshold_comes_with_the_filter_that_its_rates_hold_for(where):
    series = np.random.default_rng(0).normal(size=(50, 12, 2))
    db = mts.open(None)
    db.add(series, labels=["a", 1] * 15 + [None] * 20)
    unknown = [db.get(id) for id in range(30, 50)]
    c = mts.calibrate(db, mts.Euclidean(), false_accept=0.2, unknown=unknown, where=where)
    found = db.search_many(series[30:], measure=c.measure, max_distance=c.threshold, where=c.where)
    assert np.mean([len(hits) > 0 for hits in found]) == c.observed_false_accept < 0.2
    assert [item.id for item in db.listing(c.where)] == [*range(4 if where else 0, 30)]
    assert "where=c.where" in repr(c)
