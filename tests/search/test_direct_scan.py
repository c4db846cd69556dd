"""Euclidean search of small segments, which reads the stored values and builds no cache."""

import numpy as np
import pytest

import mtsindex as mts
from mtsindex.measures.dtw import direct
from tests.support.compare import answer

pytestmark = pytest.mark.exactness


@pytest.mark.parametrize("scale", [1e-160, 1e-20, 1, 1e30])
@pytest.mark.parametrize("shape", [(1, 1), (8, 2), (13, 3)], ids=str)
def test_it_agrees_with_the_cached_search_and_numpy(shape, scale, monkeypatch):
    """Some items are float32 and some are copies, and a filter leaves out a third."""
    values = np.random.default_rng(0).normal(size=(305, *shape)) * scale
    values[200:300] = values[:100]
    items = [one.astype(np.float32) if at % 2 else one for at, one in enumerate(values[:300])]
    queries, measure, results = [*values[300:], items[4]], mts.Euclidean(), []
    for most_bytes in (direct._MOST_BYTES, 0):
        monkeypatch.setattr(direct, "_MOST_BYTES", most_bytes)
        with mts.open(None, threads=1) as db:
            db.add(items, labels=np.arange(300) % 3 > 0)
            options = {"measure": measure, "where": {"label": True}}
            found = db.search_many(queries, 7, **options)
            found.append(db.search_within(queries[0], found[0].distances[-1], **options))
            results.append([answer(hits) for hits in found])
            assert not most_bytes or found[0].stats.refined == 200
    assert results[0] == results[1]
    gaps = (np.array(items)[np.arange(300) % 3 > 0] - queries[0]).reshape(200, -1)
    nearest = np.sort(np.linalg.norm(gaps, axis=1))[:7]
    assert [distance for _, distance in results[0][0]] == pytest.approx(nearest, 1e-12, 1e-161)
