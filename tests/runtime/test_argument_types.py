"""No layout of an array, and no NumPy scalar, needs a kernel of its own or changes an answer.

The first shows in `make test`, which forbids compiling.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mtsindex as mts

SERIES = np.random.default_rng(0).integers(0, 9, (40, 32, 3)).astype(np.float64)
LABELS = np.arange(40) % 2
RECORDING = SERIES[:10].reshape(-1, 3)
MEASURES = [mts.Eros(), mts.DTW(), mts.Euclidean()]


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


LAYOUTS = {
    "float16": lambda array: array.astype(np.float16),
    "int8": lambda array: array.astype(np.int8),
    "big-endian": lambda array: array.astype(">f4"),
    "Fortran": np.asfortranarray,
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "unaligned and read-only": unaligned,
}


def answers_for_arrays(given):
    query = given(SERIES[0])
    with mts.open(None) as db:
        db.add(given(SERIES))
        db.append(db.add([given(RECORDING)])[0], query)
        for measure in MEASURES[:2]:
            yield db.search(query, measure=measure).distances
            yield db.find(query, measure=measure).distances
            yield db.monitor(99, measure=measure).push(given(RECORDING))[0].distance
            yield mts.explain(query, given(SERIES[1]), measure).distance
    for measure in [*MEASURES, mts.LogEuclidean(), mts.SPCA(), mts.WSSVD()]:
        yield mts.pairwise(given(SERIES), measure=measure)
    yield mts.average(given(SERIES[:3]), given(np.arange(1.0, 4)))
    yield mts.lb_keogh(query, given(SERIES[1]))
    yield mts.learn_radius(given(SERIES), LABELS)


def answers_for_scalars(whole, real):
    with mts.open(None) as db, mts.open(None) as long:
        db.add(SERIES)
        long.add([RECORDING])
        for measure in [*MEASURES, mts.DTW(whole(100), whole(100))]:
            options = {"measure": measure, "max_distance": real(40)}
            yield db.search(SERIES[0], whole(100), **options).distances
            yield long.find(SERIES[0], whole(100), **options).distances
            yield db.pairs(k=whole(3), measure=measure).to_sparse().toarray()
            yield db.pairs(within=real(40), measure=measure).to_sparse().toarray()
            yield len(db.monitor(real(40), measure=measure).push(RECORDING))
        yield mts.discords(long, whole(100), whole(2)).distances
        yield mts.Detector(long, whole(10), false_alarm=real(0.25)).threshold
    yield mts.distance(SERIES[0], SERIES[1], mts.SPCA(real(0.75)))
    yield mts.learn_radius(SERIES, LABELS, max_radius=whole(5))
    yield mts.learn_band(SERIES, LABELS, max_radius=whole(5), budget=whole(5)).radii


def assert_same(answers, expected):
    for one, other in zip(answers, expected, strict=True):
        assert_allclose(one, other, rtol=1e-12)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_array_of_any_layout(layout):
    assert_same(answers_for_arrays(LAYOUTS[layout]), answers_for_arrays(np.asarray))


@pytest.mark.parametrize(
    "kinds", [(np.int8, np.float16), (np.int32, np.float32), (np.uint64, np.longdouble)]
)
def test_numpy_scalars_as_options(kinds):
    assert_same(answers_for_scalars(*kinds), answers_for_scalars(int, float))
