"""Loads and learners share one count on stderr."""

import numpy as np
import pytest

import mtsindex as mts

SERIES = np.random.default_rng(0).normal(size=(12, 8, 2))


def test_the_count_ends_its_line(db, capsys):
    db.add(SERIES, progress=True)
    assert capsys.readouterr() == ("", "\r12 items\n")
    mts.learn_radius(SERIES, [0, 1] * 6, progress=True, threads=1)
    assert capsys.readouterr() == ("", "\r12 series\n")


@pytest.mark.parametrize("progress", ["no", 1, None])
def test_a_bad_value_stores_nothing(db, progress):
    with pytest.raises(mts.InputTypeError, match="progress must be"):
        db.add(SERIES, progress=progress)
    assert len(db) == 0
