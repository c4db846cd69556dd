"""Loads and learners share one bar on stderr."""

import re

import numpy as np
import pytest

import mtsindex as mts

SERIES = np.random.default_rng(0).normal(size=(12, 8, 2))


def test_the_bar_leaves_its_count_on_one_line(db, capsys):
    db.add(SERIES, progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert re.fullmatch(r"12 items .* 0:0\d:\d\d\n", err)
    mts.learn_radius(SERIES, [0, 1] * 6, progress=True, threads=1)
    assert re.fullmatch(r"12 series .* 0:0\d:\d\d\n", capsys.readouterr().err)


@pytest.mark.parametrize("progress", ["no", 1, None])
def test_a_bad_value_stores_nothing(db, progress):
    with pytest.raises(mts.InputTypeError, match="progress must be"):
        db.add(SERIES, progress=progress)
    assert len(db) == 0
