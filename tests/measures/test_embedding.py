"""An embedding's vectors, its searches and its saved form. tests/learn/ tests how it is fitted."""

import dataclasses
import json
import pickle
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import xxhash
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import mtsindex as mts
from mtsindex.measures.base import Summary
from mtsindex.measures.embedding.ferns import features_of
from mtsindex.measures.embedding.projection import project
from mtsindex.measures.registry import measure_from_bytes
from mtsindex.measures.segment_data import SegmentData
from mtsindex.runtime.arrays import frozen
from mtsindex.series.inputs import Layout
from mtsindex.series.packed import pack
from tests.support import naive_embedding
from tests.support.compare import METHODS, ON_VALUES, answer, assert_nearest
from tests.support.generators import GENERATORS, generate

FIXTURE = Path(__file__).parent / "fixture"
ITEMS = generate("ragged", 60)


@pytest.fixture(scope="module", autouse=True)
def _few_ferns():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mtsindex.learn.embedding.drawing.BANKS", 5)  # more than one tile's worth
        yield


def fitted(items, names=None, **options):
    with mts.open(None) as db:
        db.add(items, labels=np.arange(len(items)) % 3, channel_names=names)
        return mts.learn_measure(db, **options)


@pytest.fixture(scope="module")
def measure(_few_ferns):
    return fitted(ITEMS)


@pytest.mark.exactness
@pytest.mark.parametrize(("steps", "channels"), [(9, 1), (17, 3), (50, 20), (131, 2)])
def test_the_kernels_equal_their_twins(steps, channels):
    items = np.random.default_rng(steps).normal(size=(11, steps, channels)).cumsum(axis=1) + 50
    model = fitted(items).model
    features = features_of(frozen(items), model.ferns[:])
    for item, found in zip(items[-2:], features[-2:], strict=True):
        assert_allclose(found, naive_embedding.features(item, model), rtol=0, atol=0.9)
    expected = [naive_embedding.projected(each, model) for each in features]
    assert_allclose(project(features, model.projection[:]), expected, rtol=0, atol=2e-7)


def test_an_item_has_the_same_bits_in_any_batch(measure):
    many = ITEMS * 5
    points = measure.transform(many, threads=1)
    assert (points.dtype, points.shape) == (np.float32, (300, measure.dimensions))
    assert_array_equal(points, np.tile([measure.transform([x])[0] for x in ITEMS], (5, 1)))
    assert_array_equal(points[::-1], measure.transform(iter(many[::-1]), threads=3))
    assert measure.transform([]).shape == (0, measure.dimensions)


@pytest.mark.exactness
@pytest.mark.parametrize("name", GENERATORS)
def test_searches_equal_brute_force(name, db):
    *items, first, second = generate(name, 602)
    measure, labels = fitted(items[250:330]), np.arange(600) % 4
    db.add([*items[:590], first], ids=[*range(590), 999], labels=[*labels[:590], 0])
    db.compact()
    db.add(items[590:], ids=range(590, 600), labels=labels[590:])
    db.delete([999])
    queries = [first, second, items[300], first * 1e60]
    matrix = cdist(measure.transform(queries), measure.transform(items))
    batch = db.search_many(queries, 7, measure=measure)
    assert batch[2].distances[0] == 0
    for query, distances, hits in zip(queries, matrix, batch, strict=True):
        assert_nearest(hits, distances, 7, ON_VALUES)
        for method in METHODS:
            assert answer(db.search(query, 7, measure=measure, method=method)) == answer(hits)
        within = db.search_within(query, hits.distances[-1], measure=measure)
        assert answer(within)[:7] == answer(islice(db.nearest(query, measure=measure), 7))
        filtered = db.search(query, 7, measure=measure, where={"label": 1})
        assert_nearest(filtered, np.where(labels == 1, distances, np.inf), 7, ON_VALUES)
        assert mts.distance(query, items[hits.ids[0]], hits.measure) == hits.distances[0]


def test_the_index_prunes(db):
    items = generate("clustered", 2000)
    db.add(items)
    bounds = db.search(items[0], 5, measure=fitted(items[:80])).stats.bounds
    assert bounds["tree"] > 1000
    assert bounds["tree"] + bounds["sketch"] > 1900


def test_copies_are_the_items_with_equal_vectors(measure):
    data = SegmentData(pack([ITEMS[0], ITEMS[1], ITEMS[0] + 1e-14, ITEMS[1]], 5))
    assert measure.bind(Summary(Layout(5))).copy_groups(data).tolist() == [0, 1, 0, 1]


def test_pairs_and_matrices(db, measure):
    db.add(ITEMS)
    matrix = mts.pairwise(ITEMS, measure=measure)
    assert_allclose(matrix, cdist(*[measure.transform(ITEMS)] * 2), **ON_VALUES)
    others = matrix + np.diag(np.full(60, np.inf))
    nearest = db.pairs(measure=measure, k=3).second.reshape(60, 3)
    assert_array_equal(nearest, others.argsort(kind="stable")[:, :3])


def test_a_query_may_hold_only_the_chosen_channels(db):
    measure = fitted(ITEMS, list("abcde"), channels=["d", "a"])
    db.add(ITEMS, channel_names=list("abcde"))
    hits = db.search(ITEMS[4], measure=measure)
    assert measure.channels == (3, 0)
    assert db.search(ITEMS[4][:, [3, 0]], measure=measure) == hits
    assert db.search(ITEMS[4] * [1, 9, 9, 1, 9], measure=measure) == hits


def test_other_channels_are_refused(db, measure):
    db.add(ITEMS, channel_names=list("edcba"))
    with pytest.raises(mts.InputError, match="fitted to the channels"):
        db.search(ITEMS[0], measure=fitted(ITEMS, list("abcde")))
    with pytest.raises(mts.InputError, match="fitted to the channels 5"):
        mts.distance([1, 2], [3, 4], measure)
    with pytest.raises(mts.InputError, match="shape"):
        measure.transform(np.ones((2, 9, 4)))
    with pytest.raises(mts.InputError, match="fixed when it is fitted"):
        dataclasses.replace(measure, normalize=True)


def test_it_saves_and_loads(measure, tmp_path):
    measure.save(tmp_path / "saved")
    for copy in mts.Embedding.load(tmp_path / "saved"), pickle.loads(pickle.dumps(measure)):
        assert (copy, hash(copy), repr(copy)) == (measure, hash(measure), repr(measure))
        assert_array_equal(copy.transform(ITEMS), measure.transform(ITEMS))
    assert measure != fitted(ITEMS, seed=1)
    assert len(repr(measure)) < 50


def test_every_measure_but_a_custom_one_has_a_stored_form(measure):
    for each in measure, mts.DTW(mts.Band([0, 1, 0]), channels=["x"]), mts.Eros():
        assert measure_from_bytes(each.to_bytes()) == each
    with pytest.raises(mts.InputTypeError, match="cannot hold a function"):
        mts.Custom(max).to_bytes()
    with pytest.raises(mts.InputError, match="not a saved measure"):
        measure_from_bytes(b"\xff")


@pytest.mark.exactness
def test_a_file_of_version_1_gives_the_same_distances():
    """The file was fitted to `waves`, with one bank and 12 components. Never write it again."""
    time = np.linspace(0, 1, 40)[:, None]
    waves = [np.sin((3 + n) * time[: 40 - n] * [1, 2, 5]) * [1, 10, 0.1] + n % 3 for n in range(12)]
    distances = mts.pairwise(waves, measure=mts.Embedding.load(FIXTURE / "version1.embedding"))
    # Processors round differently, which can move a feature by one part in a thousand.
    assert_allclose(distances, np.loadtxt(FIXTURE / "version1.txt"), rtol=0, atol=2e-3)


def _signed(body):
    return body + xxhash.xxh3_128_digest(body)


def _with_header(saved, **changes):
    magic, header, arrays = saved[:-16].split(b"\n", 2)
    return _signed(b"\n".join([magic, json.dumps(json.loads(header) | changes).encode(), arrays]))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda saved: b"", "not a saved embedding"),
        (lambda saved: pickle.dumps(saved), "not a saved embedding"),
        (lambda saved: saved[:-1], "damaged"),
        (lambda saved: saved[:5000] + bytes([saved[5000] ^ 1]) + saved[5001:], "damaged"),
        (lambda saved: _signed(saved[:-16].replace(b"1\n", b"2\n", 1)), "version 2"),
        (lambda saved: _signed(saved[:-17]), "arrays take"),
        (lambda saved: _signed(saved[:-20] + b"\xff" * 4), "dilations are out of range"),
        (lambda saved: _with_header(saved, steps=9), "dilations are out of range"),
        (lambda saved: _with_header(saved, steps=10**9), "limit is"),
        (lambda saved: _with_header(saved, banks=10**30), "arrays take"),
        (lambda saved: _with_header(saved, class_scores=1000), "limit is"),
        (lambda saved: _with_header(saved, layout=None), "not written by save"),
    ],
)
def test_a_bad_file_is_refused(measure, spoil, message):
    with pytest.raises(mts.InputError, match=message):
        mts.Embedding.from_bytes(spoil(measure.to_bytes()))
