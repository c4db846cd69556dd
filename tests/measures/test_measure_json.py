import json

import pytest

import mtsindex as mts
from mtsindex.measures.registry import measure_classes, measure_from_json, measure_to_json

WITH_OPTIONS = [
    mts.DTW(mts.Band([0, 2, 1, 0]), channels=["x", 1], normalize="center"),
    mts.DTW(None, "mean", scale={"radii": 2, "y": 0.1}),
    mts.DTW(3, 40, scale=[1, 3]),
    mts.Eros([0.1, 0.7, 3], "max", normalize=True),
    mts.SPCA(0.5),
    mts.WSSVD(centered=True),
]


@pytest.mark.parametrize(
    "measure", WITH_OPTIONS + [kind() for kind in measure_classes().values()], ids=repr
)
def test_round_trip(measure):
    assert measure_from_json(json.loads(json.dumps(measure_to_json(measure)))) == measure


def test_every_public_measure_is_found_and_options_may_be_left_out():
    for name in ("DTW", "Eros", "Euclidean", "LogEuclidean", "SPCA", "WSSVD"):
        assert measure_from_json({"name": name}) == getattr(mts, name)()


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("DTW()", "an object such as"),
        ({"name": "Measure"}, "one of 'DTW'"),
        ({"name": ["DTW"]}, "one of 'DTW'"),
        ({"name": "DTW", "radius": 3}, "no option 'radius'"),
        ({"name": "DTW", "band": {"radii": [1.5]}}, "whole number"),
        ({"name": "DTW", "band": {"width": 1}}, "band must be"),
    ],
)
def test_refusals(saved, message):
    with pytest.raises(mts.Error, match=message):
        measure_from_json(saved)
