"""Every method, query kind and measure gives what a float64 brute-force scan gives."""

from itertools import islice, product

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mtsindex as mts
from mtsindex.database.searching import read_corpus
from mtsindex.measures.eros import index as eros_index
from mtsindex.runtime.arrays import frozen
from tests.support.compare import METHODS, Twins, answer, assert_nearest
from tests.support.generators import GENERATORS, generate

pytestmark = pytest.mark.exactness

ITEMS = {"small": 200, "indexed": 600}  # a segment stores a tree from 256 items on
K = 12

each_measure = pytest.mark.parametrize(
    "twins",
    [
        *(
            Twins("Eros", weights=weights, aggregate=aggregate)
            for weights, aggregate in product(("ratio", "raw"), ("mean", "min", "max"))
        ),
        Twins("Eros", weights=(0, 1, 0, 5, 2)),  # unlike any that an index was built with
        Twins("Eros", normalize=True),
        Twins("Eros", channels=(3, 0, 1)),
        Twins("DTW"),
        Twins("DTW", band=0),
        Twins("DTW", band=None),
        Twins("DTW", band=3, length="mean", normalize=True),
        Twins("DTW", band="25%", length=17, channels=(2,)),
        Twins("DTW", scale=(1, 10, 0.1, 2, 3), normalize="center"),
        Twins("Euclidean"),
        Twins("Euclidean", length=33, normalize=True),
    ],
    ids=str,
)


@pytest.fixture(scope="module", params=product(GENERATORS, ITEMS), ids="-".join)
def stored(request, tmp_path_factory):
    """A reopened database of uneven batches, its items, and queries: three new and one stored."""
    name, layout = request.param
    count = ITEMS[layout]
    series = generate(name, count + 3)
    items, queries = series[:count], [*series[count:], series[count // 2]]
    path = tmp_path_factory.mktemp("exactness") / "test.mts"
    with mts.open(path) as db:
        db.add(items[:-30])
        if layout == "indexed":
            db.compact()
        db.add(items[-30:-1])
        db.add(items[-1:])
    with mts.open(path) as db:
        index = read_corpus(db)[1].parts[0].data.index
        assert len(index.tree.leaves) > 3 if layout == "indexed" else index is None
        yield db, items, queries


def test_the_stored_tree_is_walked(stored, monkeypatch):
    """If its shells are moved far away, a walk loses the items under them. A scan does not."""
    db, items, queries = stored

    def with_far_shells(arrays, read=eros_index.from_arrays):
        return read({**arrays, "shells": frozen(arrays["shells"] + 100)})

    monkeypatch.setattr(eros_index, "from_arrays", with_far_shells)
    with mts.open(db.path) as moved:
        walked, scanned = (moved.search_within(queries[-1], 0, method=x) for x in ("tree", "scan"))
    assert len(items) // 2 in scanned.ids
    assert (len(items) // 2 in walked.ids) == (len(items) == ITEMS["small"])


@each_measure
def test_every_query_kind_and_method_equals_brute_force(stored, twins):
    db, items, queries = stored
    scan, rankings = twins.scan(items), []
    for query in queries:
        everything = db.search(query, k=len(items), measure=twins.measure)
        assert_nearest(everything, scan(query), len(items), twins.tolerance)
        rankings.append(answer(everything))

    # Whatever was pruned, each answer is now the start of the full ranking, bit for bit.
    for method in METHODS:
        options = {"measure": twins.measure, "method": method}
        batch = db.search_many(queries, k=K, **options)
        assert batch[0].stats.method == (method if twins.name == "Eros" else "scan")
        assert [answer(hits) for hits in batch] == [ranking[:K] for ranking in rankings]
        for query, ranking in zip(queries, rankings, strict=True):
            assert answer(db.search(query, k=1, **options)) == ranking[:1]
            assert answer(db.search(query, k=K, **options)) == ranking[:K]
            assert answer(islice(db.nearest(query, **options), 3 * K)) == ranking[: 3 * K]

            cutoff = ranking[K // 2][1]
            within = [pair for pair in ranking if pair[1] <= cutoff]
            assert answer(db.search_within(query, cutoff, **options)) == within
            assert answer(db.search(query, k=K, max_distance=cutoff, **options)) == within[:K]


@each_measure
def test_a_pair_has_one_distance_through_every_interface(stored, twins):
    db, items, queries = stored
    for query in queries[0], queries[-1]:
        hits = db.search(query, k=3, measure=twins.measure)
        found = [items[id_] for id_ in hits.ids]
        expected = hits.distances.tolist()
        assert [mts.distance(query, item, hits.measure) for item in found] == expected
        assert mts.pairwise([query], found, measure=hits.measure)[0].tolist() == expected
    assert hits.distances[0] == 0  # the last query is stored


@each_measure
@pytest.mark.parametrize("name", ["ragged", "low_rank", "offset", "mixed_precision"])
def test_pairwise_equals_brute_force(name, twins):
    series = generate(name, 37)
    xs, ys = series[:3], series[3:]
    scan = twins.scan(ys)
    matrix = mts.pairwise(xs, ys, measure=twins.measure)
    assert matrix.dtype == np.float64
    assert_allclose(matrix, [scan(x) for x in xs], **twins.tolerance)

    square = mts.pairwise(ys, measure=twins.measure)
    assert_allclose(square[5], scan(ys[5]), **twins.tolerance)
    assert_allclose(square, square.T, **twins.tolerance)
    assert not square.diagonal().any()
