"""An answer depends only on the live items, bit for bit."""

import numpy as np
import pytest

import mtsindex as mts
from tests.support.compare import Twins, answer
from tests.support.generators import generate

pytestmark = pytest.mark.exactness

ITEMS = 300
MEASURES = (
    Twins("Eros"),
    Twins("Eros", weights="raw"),
    Twins("Eros", aggregate="max"),
    Twins("DTW", length="mean"),
    Twins("DTW", normalize=True),
    Twins("Euclidean"),
)


def answers(db, queries):
    return [
        answer(hits)
        for twins in MEASURES
        for hits in db.search_many(queries, k=20, measure=twins.measure)
    ]


@pytest.fixture(scope="module", params=["ragged", "duplicated", "outlier", "mixed_precision"])
def expected(request):
    """Items, queries, and the answers after one batch in memory on one thread."""
    series = generate(request.param, ITEMS + 3)
    items, queries = series[:ITEMS], series[ITEMS:]
    with mts.open(None, threads=1) as db:
        db.add(items)
        return items, queries, answers(db, queries)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("cuts", [[], [1, 2, 40, 41, 299]], ids=["one batch", "uneven batches"])
def test_order_batches_threads_and_reopening_change_nothing(expected, tmp_path, cuts, threads):
    items, queries, reference = expected
    order = np.random.default_rng(threads).permutation(ITEMS)
    with mts.open(tmp_path / "test.mts", threads=threads) as db:
        for ids in np.split(order, cuts):
            db.add([items[id_] for id_ in ids], ids=ids)
            answers(db, queries[:1])  # whatever this caches must not outlive the next write
        assert answers(db, queries) == reference
    with mts.open(tmp_path / "test.mts", threads=threads) as db:
        assert answers(db, queries) == reference


def test_a_returned_measure_keeps_its_meaning_as_items_are_added(db):
    query, *items = generate("ragged", 60)
    db.add(items[:20])
    before = [db.search(query, k=20, measure=twins.measure) for twins in MEASURES]
    db.add([np.tile(item, (2, 1)) * [1, 1, 1, 1, 50] for item in items[20:]])
    for hits in before:
        after = answer(db.search(query, k=len(db), measure=hits.measure))
        assert [pair for pair in after if pair[0] < 20] == answer(hits)
