"""The pictures hold the data they claim to, and users' text stays text."""

import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import mtsindex as mts
from mtsindex import plot

NASTY = r"_$\nosuch{$"  # markup that fails to draw, and that a legend would hide
NAMES = ["a", NASTY, "c"]
ITEMS = np.random.default_rng(0).normal(size=(30, 20, 3))


@pytest.fixture(autouse=True)
def figures():
    matplotlib.use("agg")
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def signs():
    with mts.open(None) as db:
        db.add(ITEMS, labels=[NASTY, "b"] * 15, channel_names=NAMES)
        yield db


def texts(ax):
    ax.figure.savefig(io.BytesIO(), dpi=20)
    return [text.get_text() for text in ax.findobj(matplotlib.text.Text)]


def test_curves(signs):
    result, ax = mts.compare(signs, {NASTY: mts.Eros(), "dtw": mts.DTW()}), pyplot.gca()
    assert plot.precision_recall(result, ax=ax) is ax
    assert NASTY in texts(ax)
    for line, row in zip(ax.lines, result, strict=True):
        assert line.get_ydata().tolist() == row.scores.precision.tolist()
    assert len(plot.precision_recall(result[0].scores).lines) == 1


@pytest.mark.parametrize("columns", [NAMES, NAMES[::-1], NAMES[1:]])
def test_hits_match_a_frames_channels_by_name(signs, columns):
    query = pd.DataFrame(ITEMS[0], columns=NAMES)[columns]
    found = signs.search(query, measure=mts.DTW(channels=["c", NASTY]))
    ax = plot.hits(signs, query, found, 1)
    assert {"c", NASTY, f"{NASTY}\nid 0\ndistance 0"} <= set(texts(ax))
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), ax.lines[-2].get_ydata())
    assert np.corrcoef(ax.lines[0].get_ydata(), ITEMS[0, :, 2])[0, 1] == pytest.approx(1)


@pytest.mark.parametrize(
    "measure",
    [mts.DTW(2), mts.DTW(mts.Band.itakura(12), normalize=True), mts.Euclidean(), mts.DTW(None)],
)
def test_the_path_lies_in_the_band_drawn(measure):
    a, b = pd.DataFrame(ITEMS[0], columns=NAMES), pd.DataFrame(ITEMS[1, :15], columns=NAMES)
    paired, _, grid = plot.alignment(a, b, measure, channel=NASTY)
    path = mts.warping_path(a, b, measure)
    assert f"Paired steps, channel {NASTY}" in texts(paired)
    np.testing.assert_array_equal(grid.lines[0].get_xydata(), path)
    assert grid.collections[0].get_paths()[0].contains_points(path[1:-1]).all()


def test_pruning(signs):
    found = signs.search(ITEMS[0], 3)
    ax = plot.pruning({NASTY: found, "dtw": signs.search_many(ITEMS[:3], measure=mts.DTW())})
    assert f"{NASTY}: returned" in texts(ax)
    ends = [bar.get_x() + bar.get_width() for bar in ax.patches]
    assert ends[1:3] == pytest.approx([100 * (1 - found.stats.pruned), 10])


def test_calibration(signs):
    result = mts.calibrate(signs)
    accepts, _, threshold = plot.calibration(result).lines
    assert accepts.get_ydata().tolist() == result.curve.false_accept.tolist()
    assert threshold.get_xdata()[0] == result.threshold


@pytest.mark.parametrize("draw", [plot.precision_recall, plot.pruning, plot.calibration])
@pytest.mark.parametrize("wrong", [None, [], {}, {"a": 1}])
def test_other_values_are_refused_before_a_figure_opens(draw, wrong):
    with pytest.raises(mts.InputTypeError, match="Expected"):
        draw(wrong)
    assert not pyplot.get_fignums()
