"""`find`, `motifs` and `discords` on a cluster give the answers of the threads."""

import numpy as np
import pytest

import mtsindex as mts
from mtsindex import dask
from tests.dask.support import bag_of
from tests.support.commands import answer
from tests.support.recordings import walk

pytestmark = pytest.mark.xdist_group("dask")

RECORDINGS = [walk(np.random.default_rng(seed), 300, 2) for seed in range(8)]
EUCLIDEAN = mts.Euclidean(normalize=True)


@pytest.fixture
def db(client, path):
    """Several segments, a deleted item, and a copy that is in no segment yet."""
    dask.add(client, path, bag_of(RECORDINGS, 4))
    with mts.open(path) as opened:
        opened.delete([2])
        opened.add([RECORDINGS[5]], labels=["copy"])
        yield opened


@pytest.mark.parametrize(
    "options",
    [
        {"k": 25},
        {"k": None, "max_distance": 4.5, "exclude": (5, 40, 70)},
        {"k": 3, "where": {"id": {"$lt": 2}}, "measure": mts.Eros()},
        {"where": {"label": "copy"}},
    ],
)
def test_find(client, path, db, options):
    pattern, options = RECORDINGS[5][40:70], {"measure": EUCLIDEAN} | options
    found, expected = dask.find(client, path, pattern, **options), db.find(pattern, **options)
    assert list(found) == list(expected) != []
    assert (found.measure, found.stats.items) == (expected.measure, expected.stats.items)


def test_motifs_and_discords(client, path, db):
    where = {"id": {"$gt": 0}}
    found = dask.discords(client, path, 30, where=where)
    assert list(found) == list(mts.discords(db, 30, where=where)) != []
    assert [*map(list, dask.motifs(client, path, 30))] == [*map(list, mts.motifs(db, 30))] != []
    line = f"discords '{path}' 30"
    assert answer(f"{line} --scheduler {client.scheduler.address}") == answer(line)


def test_an_empty_database_has_no_answers(client, path):
    mts.open(path).close()
    assert not dask.find(client, path, RECORDINGS[0])
    assert not dask.motifs(client, path, 30)
