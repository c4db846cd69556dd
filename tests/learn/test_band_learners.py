"""The learners' shortcuts change no score, and what they learn is worth having."""

import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mtsindex as mts
from mtsindex.learn.bands.per_class import Accuracy
from mtsindex.learn.bands.radius import errors_by_radius
from mtsindex.learn.bands.retrieval import _Precision, band_from_ratings
from mtsindex.learn.bands.training import TrainingSet
from mtsindex.measures.dtw.band import usable_radii
from reproduce.one_stretch import one_stretch
from tests.support import datasets, naive, naive_bands
from tests.support.compare import ON_VALUES
from tests.support.generators import GENERATORS, STEPS, generate

LEARNERS = (mts.learn_radius, mts.learn_band, mts.learn_bands)
LABELS = np.arange(60) % 3
each_grouping = pytest.mark.parametrize(
    "groups", [None, np.arange(60) // 10], ids=["item", "group"]
)


def radii_of(model):
    return {label: band.radii for label, band in model.bands.items()}


@pytest.mark.exactness
@pytest.mark.parametrize("name", GENERATORS)
def test_the_errors_at_every_radius_equal_brute_force(name):
    series = generate(name, 60)
    matrices = [np.zeros((60, 60)) for _ in range(7)]
    for radius, matrix in enumerate(matrices):
        for i, j in zip(*np.triu_indices(60, 1), strict=True):
            matrix[i, j] = matrix[j, i] = naive.dtw(series[i], series[j], radius)
    for groups in None, np.arange(60) // 10:
        expected = [naive_bands.errors(matrix, LABELS, groups) for matrix in matrices]
        training = TrainingSet.of(series, LABELS, groups, None, resample=False)
        assert errors_by_radius(training, np.arange(60), 6, 2).tolist() == expected
        assert mts.learn_radius(series, LABELS, groups=groups, max_radius=6) == np.argmin(expected)


@pytest.mark.exactness
@each_grouping
def test_reused_distances_change_no_score(groups):
    rng, series = np.random.default_rng(0), [each[:, :1] for each in generate("walks", 60)]
    objective = Accuracy(
        TrainingSet.of(series, LABELS, groups, None, resample=True), np.arange(60), 8, 2
    )
    held = np.full((3, STEPS), 4)
    for turn in range(16):
        radii, start = held.copy(), rng.integers(STEPS // 2)
        radii[slice(None) if turn % 4 == 0 else rng.integers(3), start : start + 12] = rng.integers(
            9
        )
        radii = usable_radii(radii)
        matrix = naive_bands.class_matrix(series, series, LABELS, dict(enumerate(radii)))
        same, other = naive_bands.nearest_by_side(matrix, LABELS, groups)
        score = objective.score(radii)
        assert score.quality == (same < other).mean()
        assert_allclose(score.margin, ((other - same) / (other + same)).mean(), **ON_VALUES)
        if turn % 3:
            objective.set_current(held := radii)


@pytest.mark.exactness
@each_grouping
@pytest.mark.parametrize("name", ["walks", "duplicated"])
def test_mean_average_precision_equals_brute_force(name, groups):
    series, radii, queries = generate(name, 60), np.arange(STEPS) % 5, np.arange(3, 60, 2)
    data = TrainingSet.of(series, LABELS, groups, None, resample=True).data
    matrix = np.array([*map(naive_bands.scan(series, radii), series)])
    expected = naive_bands.mean_average_precision(matrix, LABELS, queries, groups)
    score = _Precision(data, queries, np.arange(60), 1).score(radii[None])
    assert_allclose(score.quality, expected, **ON_VALUES)


@each_grouping
@pytest.mark.parametrize("guard", [True, False])
def test_predictions_and_the_training_error_equal_brute_force(guard, groups):
    series = generate("ragged", 70)
    series, queries, options = series[:60], series[60:], {"channels": [3, 1], "scale": [1, 2]}
    model = mts.learn_bands(series, LABELS, measure=mts.DTW(**options), groups=groups, guard=guard)
    assert len(model.bands[0]) == naive.mean_length(series)
    matrix = naive_bands.class_matrix(series + queries, series, LABELS, radii_of(model), **options)
    assert model.training_error == naive_bands.errors(matrix[:60], LABELS, groups) / 60
    assert_allclose(model.neighbours(queries).distances, matrix[60:].min(axis=1), **ON_VALUES)
    for given in queries, [query[:, [3, 1]] for query in queries]:
        assert_array_equal(model.predict(given), LABELS[matrix[60:].argmin(axis=1)])
    assert len(model.predict([])) == 0


def test_gun_point():
    series, labels, _ = datasets.load("GunPoint")
    radius = mts.learn_radius(series, labels)
    assert radius == 4
    assert naive_bands.errors(mts.pairwise(series, measure=mts.DTW(radius)), labels) == 2
    for guard in True, False:
        model = mts.learn_bands(series, labels, guard=guard, budget=300)
        matrices = {label: mts.pairwise(series, measure=model.measure(label)) for label in "12"}
        errors = naive_bands.errors(np.where(labels == "1", *matrices.values()), labels)
        assert errors <= 2
        assert model.training_error == errors / 200


@pytest.mark.parametrize("seed", [20, 21])
def test_learned_bands_beat_every_uniform_radius_where_one_stretch_warps(seed):
    (series, labels), (unseen, truth) = one_stretch(60, seed), one_stretch(150, seed + 100)

    def error(band):
        nearest = mts.pairwise(unseen, series, measure=mts.DTW(band)).argmin(axis=1)
        return (labels[nearest] != truth).mean()

    uniform = min(map(error, range(27)))
    assert (mts.learn_bands(series, labels).predict(unseen) != truth).mean() < uniform / 2
    assert error(mts.learn_band(series, labels)) < uniform


def test_the_guard_seldom_fits_noise_and_the_paper_search_does():
    noises = np.random.default_rng(0).normal(size=(10, 60, 40, 1))
    uniform = [{mts.Band.sakoe_chiba(40, radius).usable()} for radius in range(9)]

    def departures(guard):
        models = (mts.learn_bands(noise, LABELS, guard=guard, budget=300) for noise in noises)
        return sum(set(model.bands.values()) not in uniform for model in models)

    assert departures(guard=True) <= 2
    assert departures(guard=False) == 10


def test_ratings_improve_the_ranking_of_the_positives_within_the_budget():
    series, labels = one_stretch(30, 0, length=64)
    positives, negatives = list(series[labels == 0]), list(series[labels != 0])
    start = mts.Band.sakoe_chiba(64, 0)
    measure = mts.DTW(start, normalize="center")

    def precision(band):
        matrix = mts.pairwise(series, measure=mts.DTW(band, normalize="center"))
        return naive_bands.mean_average_precision(matrix, labels, np.flatnonzero(labels == 0))

    band = band_from_ratings(positives, negatives, measure=measure)
    assert precision(band) > precision(start) + 0.1
    assert band_from_ratings(positives, negatives, measure=measure, budget=1) == start
    assert band_from_ratings(positives[:1], negatives, measure=measure) == start
    assert band_from_ratings(positives, [], measure=mts.DTW()) == mts.Band.sakoe_chiba(64, 7)


@pytest.mark.parametrize("learn", LEARNERS)
def test_a_seed_fixes_the_result_whatever_the_threads(learn, capsys):
    results = [learn(*one_stretch(60, 0), sample=40, seed=3, threads=each) for each in (1, 3)]
    assert getattr(results[0], "bands", results[0]) == getattr(results[1], "bands", results[1])
    assert capsys.readouterr() == ("", "")
    learn(*one_stretch(12, 0), progress=True)
    assert re.fullmatch(r"[\d,]+ (series|evaluations) .*\n", capsys.readouterr().err)


@pytest.mark.parametrize("learn", LEARNERS[1:])
@pytest.mark.parametrize("budget", [1, 25])
def test_the_budget_is_kept(learn, budget):
    counts = []
    learn(*one_stretch(30, 0), guard=False, budget=budget, progress=counts.append)
    assert counts == list(range(1, budget + 1))


def test_many_classes_take_little_memory():
    series, labels = np.random.default_rng(0).normal(size=(400, 40, 1)), np.arange(400) // 2
    mts.learn_bands(series[:20], labels[:20])
    tracemalloc.start()
    mts.learn_bands(series, labels, budget=500, sample=50, threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500 * 200 * 40 * 8 / 4  # a quarter of the bands that were tried


def test_class_bands_survive_json_with_named_channels(tmp_path):
    frames = [pd.DataFrame(each, columns=list("abcde")) for each in generate("walks", 40)]
    labels, measure = (
        ["up", 2] * 15,
        mts.DTW(channels=["d", "a"], scale={"a": 3}, normalize="center"),
    )
    model = mts.learn_bands(frames[:30], labels, measure=measure, guard=False, budget=50)
    model.save(tmp_path / "bands.json")
    reordered = [frame[list("edcba")] for frame in frames]
    loaded = mts.ClassBands.load(tmp_path / "bands.json", reordered[:30], labels)
    assert (loaded.bands, loaded.training_error) == (model.bands, model.training_error)
    assert loaded.measure("up") == model.measure("up")
    assert_array_equal(loaded.neighbours(reordered).distances, model.neighbours(frames).distances)
    assert loaded.predict(frames[:30]).tolist() == labels
    with pytest.raises(mts.InputError, match="'down' has no band"):
        mts.ClassBands.load(tmp_path / "bands.json", frames[:1], ["down"])


@pytest.mark.parametrize("learn", LEARNERS)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": [0] * 6}, "nothing to learn"),
        ({"labels": range(6)}, "nothing to learn"),
        ({"groups": [0, 1] * 3}, "nothing to learn"),
        ({"labels": [0, 1]}, "too few"),
        ({"groups": range(7)}, "too many"),
        ({"labels": None}, "labels is None"),
        ({"labels": [0, 1, 0, 1, 0, np.nan]}, "nan for series 5"),
        ({"measure": mts.Eros()}, "Only DTW"),
        ({"max_radius": 0.2}, '"20%"'),
        ({"sample": 0}, "sample"),
        ({"seed": -1}, "seed"),
        ({"progress": "yes"}, "progress"),
    ],
)
def test_refusals(learn, options, message):
    with pytest.raises(mts.Error, match=message):
        learn(generate("walks", 6), **{"labels": [0, 1] * 3, **options})


def test_limits_that_pass_between_bands_keep_the_nearest_and_its_ties():
    rng = np.random.default_rng(4)
    series, queries = rng.integers(2, size=(2, 70, 12, 1)).astype(float)
    labels = np.arange(70) % 5
    bands = {label: mts.Band(rng.integers(3, size=12)) for label in range(5)}
    found = mts.ClassBands(bands, series, labels).neighbours(queries)
    by_band = [mts.pairwise(queries, series, measure=mts.DTW(bands[each])) for each in range(5)]
    distances = np.choose(labels, by_band)
    assert found.positions.tolist() == distances.argmin(axis=1).tolist()
    assert found.distances.tolist() == distances.min(axis=1).tolist()


def test_options_of_the_wrong_kind_are_named():
    series, labels = one_stretch(12, 0, length=64)
    band = mts.Band([1] * 64)
    for call, message in [
        (lambda: mts.learn_bands(series, labels, guard="no"), "guard must"),
        (lambda: mts.learn_band(series, labels, guard=None), "guard must"),
        (lambda: mts.learn_radius(series, labels, max_radius=0.2), 'max_radius="20%"'),
        (lambda: mts.ClassBands({0: band}, series, [0] * 12).measure([0]), "has no band"),
        (lambda: mts.Band.sakoe_chiba(10**12, 1), "at most"),
        (lambda: mts.Band.itakura(10**12), "at most"),
        (lambda: mts.Band([np.zeros((2, 2)), np.zeros((2, 3))]), "a radius for each step"),
        (lambda: mts.Band.load(None), "name of a file"),
        (lambda: band.save("a\0b"), "name of a file"),
    ]:
        with pytest.raises(mts.Error, match=message):
            call()
