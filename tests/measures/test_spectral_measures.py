"""S_PCA, WSSVD and LogEuclidean give what a float64 brute-force scan gives."""

import pickle
from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mtsindex as mts
from mtsindex.index.sketch import main_directions
from tests.support import naive_measures
from tests.support.compare import METHODS, ON_AXES, Twins, answer, assert_nearest
from tests.support.generators import GENERATORS, generate

pytestmark = pytest.mark.exactness

ITEMS = 330
K = 12
ON_LOGARITHMS = {"rtol": 0, "atol": 1e-5}


class SpectralTwins(Twins):
    @property
    def tolerance(self):
        return ON_LOGARITHMS if self.name == "LogEuclidean" else ON_AXES

    def scan(self, items):
        return naive_measures.SCANS[self.name](items, **self.options)


PLAIN = (
    SpectralTwins("SPCA"),
    SpectralTwins("WSSVD"),
    SpectralTwins("WSSVD", centered=True),
    SpectralTwins("LogEuclidean"),
    SpectralTwins("LogEuclidean", centered=False),
)
WITH_OPTIONS = (
    SpectralTwins("SPCA", variance=1),
    SpectralTwins("SPCA", variance=0.7, channels=(3, 0, 1), scale=(1, 2, 0.5)),
    SpectralTwins("SPCA", variance=0.99, normalize=True),
    SpectralTwins("WSSVD", normalize="center", channels=(4, 1, 2)),
    SpectralTwins("WSSVD", centered=True, normalize="center"),
    SpectralTwins("LogEuclidean", normalize=True),
    SpectralTwins("LogEuclidean", channels=(2,)),
    SpectralTwins("LogEuclidean", scale=(1, 10, 0.1, 2, 3), normalize="center"),
)
each_plain_measure = pytest.mark.parametrize("twins", PLAIN, ids=str)
each_measure = pytest.mark.parametrize("twins", PLAIN + WITH_OPTIONS, ids=str)


def assert_every_query_kind_agrees(db, query, ranking, **options):
    """Whatever was pruned, each answer is the start of the full ranking, bit for bit."""
    for method in METHODS:
        options["method"] = method
        assert answer(db.search(query, k=1, **options)) == ranking[:1]
        assert [answer(h) for h in db.search_many([query] * 2, k=K, **options)] == [ranking[:K]] * 2
        assert answer(islice(db.nearest(query, **options), 2 * K)) == ranking[: 2 * K]
        cutoff = ranking[min(K // 2, len(ranking) - 1)][1]
        within = [pair for pair in ranking if pair[1] <= cutoff]
        assert answer(db.search_within(query, cutoff, **options)) == within
        assert answer(db.search(query, k=K, max_distance=cutoff, **options)) == within[:K]


def assert_exact(db, items, queries, twins):
    scan = twins.scan(items)
    for query in queries:
        everything = db.search(query, k=len(items), measure=twins.measure)
        assert_nearest(everything, scan(query), len(items), twins.tolerance)
        assert_every_query_kind_agrees(db, query, answer(everything), measure=twins.measure)


@pytest.fixture(scope="module", params=GENERATORS)
def stored(request, tmp_path_factory):
    """A reopened database of uneven batches, its items, and queries: two new and one stored."""
    series = generate(request.param, ITEMS + 2)
    items, queries = series[:ITEMS], [*series[ITEMS:], series[len(series) // 2]]
    path = tmp_path_factory.mktemp("spectral") / "test.mts"
    with mts.open(path) as db:
        for batch in items[:300], items[300:-1], items[-1:]:
            db.add(batch)
    with mts.open(path) as db:
        yield db, items, queries


@each_measure
def test_every_query_kind_and_method_equals_brute_force(stored, twins):
    assert_exact(*stored, twins)


@each_measure
def test_a_pair_has_one_distance_through_every_interface(stored, twins):
    db, items, queries = stored
    for query in queries[0], queries[-1]:
        hits = db.search(query, k=3, measure=twins.measure)
        found, expected = [items[id_] for id_ in hits.ids], hits.distances.tolist()
        assert [mts.distance(query, item, hits.measure) for item in found] == expected
        assert [mts.distance(item, query, hits.measure) for item in found] == expected
        assert mts.pairwise([query], found, measure=hits.measure)[0].tolist() == expected
    assert hits.distances[0] == 0  # the last query is stored


@each_plain_measure
@pytest.mark.parametrize("name", GENERATORS)
def test_pairwise_is_exact_symmetric_and_zero_on_the_diagonal(name, twins):
    series = generate(name, 37)
    scan, both_ways = twins.scan(series), mts.pairwise(series, series, measure=twins.measure)
    assert_allclose(both_ways, [scan(each) for each in series], **twins.tolerance)
    assert_array_equal(both_ways, both_ways.T)
    assert_array_equal(both_ways, mts.pairwise(series, measure=twins.measure))
    assert both_ways.min() == abs(both_ways.diagonal()).max() == 0


@pytest.mark.parametrize("name", ["clustered", "low_rank", "duplicated", "outlier"])
def test_deletes_filters_and_history_change_no_distance(db, name):
    query, *items = generate(name, 701)
    live = [id_ for id_ in range(700) if id_ % 5]
    for ids in np.split(np.random.default_rng(0).permutation(700), [1, 40, 650]):
        db.add([items[id_] for id_ in ids], ids=ids, labels=ids % 50)
        for twins in PLAIN:
            db.search(query, measure=twins.measure)  # its caches must not outlive the next write
    db.delete(list(range(0, 700, 5)))
    filters = [(None, range(50)), ({"label": {"$lt": 25}}, range(25)), ({"label": 7}, [7])]
    for _ in range(2):
        for twins in PLAIN:
            distances = mts.pairwise([query], items, measure=twins.measure)[0]
            for where, labels in filters:
                ranking = sorted((distances[id_], id_) for id_ in live if id_ % 50 in labels)
                pairs = [(id_, distance) for distance, id_ in ranking]
                assert_every_query_kind_agrees(db, query, pairs, measure=twins.measure, where=where)
        db.compact()


@pytest.mark.parametrize("count", [1, 2, 15, 16, 17, 255, 256, 257, 4097])
def test_every_item_finds_itself(count):
    items = np.random.default_rng(count).normal(size=(count, 3, 4))
    with mts.open(None) as db:
        db.add(items)
        for twins in PLAIN:
            found = db.search_many(items[-300:], k=1, measure=twins.measure)
            assert [answer(hits) for hits in found] == [[(id_, 0)] for id_ in range(count)[-300:]]
            everything = db.search(items[0], k=count + 1, measure=twins.measure)
            assert sorted(everything.ids) == list(range(count))


@each_plain_measure
@pytest.mark.parametrize("channels", [2, 7, 8, 9, 16, 17, 23, 64, 128, 129])
def test_channel_counts(twins, channels):
    rng = np.random.default_rng(channels)
    query, *items = (
        rng.normal(size=(steps, channels)) for steps in [30, 1, 2, 3, 150, *range(20, 34)]
    )
    items += [rng.normal(query, 1e-7), query * 1e30, query * 1e-30, query]
    with mts.open(None) as db:
        db.add(items)
        assert_exact(db, items, [query, items[0]], twins)
    both_ways = mts.pairwise(items, items, measure=twins.measure)
    assert_array_equal(both_ways, both_ways.T)
    assert not both_ways.diagonal().any()


@pytest.mark.parametrize(("count", "steps", "channels"), [(3000, 40, 40), (300, 12, 696)])
@pytest.mark.parametrize("threads", [1, 3])
def test_threads_share_a_query_and_bounds_prune(threads, count, steps, channels):
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(10, steps, channels)).cumsum(axis=1)
    query, *items = rng.normal(centres[np.arange(count + 1) % 10], 0.1)
    with mts.open(None, threads=threads) as db:
        db.add(items)
        for twins in PLAIN:
            distances = mts.pairwise([query], items, measure=twins.measure)[0]
            for method in METHODS:
                hits = db.search(query, k=3, measure=twins.measure, method=method)
                assert_nearest(hits, distances, 3, {"rtol": 0, "atol": 0})
                stats = hits.stats
                assert 3 <= stats.refined <= stats.visited <= stats.items == count
                assert stats.refined + sum(stats.bounds.values()) == count
                if threads == 1:  # with more, the counts depend on timing
                    assert stats.pruned > (0.3 if stats.method == "scan" else 0.8)
                assert stats.visited == count or stats.method != "scan"


def test_a_fit_on_a_sample_bounds_items_unlike_the_sample():
    """Sketches keep fewer coordinates than these have, and rank 0 lies far from the rest."""
    rng = np.random.default_rng(1)
    items = list(rng.normal(size=(1100, 6, 30)) * 10.0 ** rng.integers(-1, 2, (1100, 1, 30)))
    items[1::50] = np.ones((22, 6, 30))
    with mts.open(None) as db:
        db.add(items)
        assert_exact(db, items, [items[1], items[3]], SpectralTwins("LogEuclidean"))


def test_collections_too_large_to_write_out_give_the_same_distances(monkeypatch):
    items, measure = generate("low_rank", 50), mts.LogEuclidean()
    expected = mts.pairwise(items, measure=measure)
    monkeypatch.setattr("mtsindex.measures.covariance.log_euclidean._MOST_FLAT_ENTRIES", 0)
    assert_array_equal(mts.pairwise(items, measure=measure), expected)
    with mts.open(None) as db:
        db.add(items)
        found = db.search_many(items, k=K, measure=measure)
    assert_array_equal([hits.distances for hits in found], np.sort(expected)[:, :K])


@pytest.mark.parametrize("rank", [0, 1, 5, 40])
def test_fitted_directions_never_stretch_a_vector(rank):
    rng = np.random.default_rng(rank)
    sample = rng.normal(size=(60, rank)) * 0.5 ** np.arange(rank) @ rng.normal(size=(rank, 37))
    directions = main_directions(sample, 37)
    assert_allclose(directions @ directions.T, np.eye(37), atol=1e-13)


def test_values_worked_by_hand():
    along_x = np.array([[-1.0, 0], [0, 0], [1, 0]])  # covariance diag(1, 0)
    along_y, diagonal, still = along_x[:, ::-1], along_x[:, [0, 0]], np.zeros((3, 2))
    for measure, slanted in (mts.SPCA(), 0.5), (mts.WSSVD(), 1 - 0.5**0.5):
        matrix = mts.pairwise([along_x, still], [along_y, diagonal, still], measure=measure)
        assert_allclose(matrix, [[1, slanted, 1], [1, 1, 0]], **ON_AXES)
    matrix = mts.pairwise([along_x], [along_y, 10 * along_x], measure=mts.LogEuclidean())
    assert_allclose(matrix, [2**0.5 * np.log([201, 100])], **ON_LOGARITHMS)


def test_measures_are_plain_values():
    for twins in PLAIN + WITH_OPTIONS:
        assert {pickle.loads(pickle.dumps(twins.measure))} == {twins.measure}
    assert repr(mts.WSSVD(np.True_)) == "WSSVD(centered=True)"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mts.SPCA(95), "give 0.95"),
        (lambda: mts.SPCA(0), "above 0"),
        (lambda: mts.SPCA(float("nan")), "above 0"),
        (lambda: mts.SPCA("95%"), "a number"),
        (lambda: mts.SPCA(True), "a number"),
        (lambda: mts.WSSVD("yes"), "True or False"),
        (lambda: mts.distance([1, 2], [2, 1], mts.SPCA()), "one channel"),
        (lambda: mts.distance(np.eye(3), np.eye(3), mts.WSSVD(channels=1)), "one channel"),
    ],
)
def test_bad_options_are_refused(call, message):
    with pytest.raises(mts.Error, match=message):
        call()


@pytest.mark.parametrize("channels", [3, 130])
def test_log_euclidean_keeps_level_if_asked_with_caches_of_its_own(db, channels):
    rng = np.random.default_rng(0)
    items = [rng.normal(rng.normal(size=channels), size=(9 + n, channels)) for n in range(20)]
    db.add(items)
    for centered in (True, False):
        twins = SpectralTwins("LogEuclidean", centered=centered)
        assert_exact(db, items, [items[1] + 0.5], twins)
    level = mts.LogEuclidean(centered=False)
    assert mts.distance(items[0], np.tile(items[0], (3, 1)), level) < 1e-4
    with pytest.raises(mts.InputError, match="two or more"):
        db.search(items[0], measure=mts.LogEuclidean(centered=False, channels=[0]))
