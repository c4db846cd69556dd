"""Learning the best radius, against one leave-one-out pass of aeon for each radius."""

import math
from functools import partial

import numpy as np
import pytest
from aeon.datasets import load_osuleaf

import mtsindex as mts
from benchmarks.peers.dtw_matrices import libraries
from benchmarks.report import Target
from benchmarks.timing import ROUNDS, timed, timed_warm

pytestmark = pytest.mark.speed

TIMED_PASSES = 3  # the whole of aeon's job takes minutes


def leave_one_out_errors(matrix: np.ndarray, labels: np.ndarray) -> int:
    np.fill_diagonal(matrix, np.inf)
    return int((labels[matrix.argmin(axis=1)] != labels).sum())


def bench_learn_radius(report, benchmark):
    series, labels = load_osuleaf(split="train")
    series = np.ascontiguousarray(series.transpose(0, 2, 1))
    radii = math.ceil(series.shape[1] / 5) + 1
    learn = partial(mts.learn_radius, labels=labels)
    ours = timed_warm(partial(learn, threads=1), [series] * ROUNDS, benchmark)
    all_cores = timed_warm(learn, [series] * ROUNDS)

    aeon = libraries(series)["aeon"]
    aeon(series[:2], None, 1)
    # The middles of equal parts of the range, so that their mean time stands for all radii.
    sampled = [(2 * part + 1) * radii // (2 * TIMED_PASSES) for part in range(TIMED_PASSES)]
    passes = [
        timed(lambda radius: leave_one_out_errors(aeon(series, None, radius), labels), [radius])
        for radius in sampled
    ]

    errors = [
        leave_one_out_errors(mts.pairwise(series, measure=mts.DTW(radius)), labels)
        for radius in range(radii)
    ]
    assert [each.answers[0] for each in passes] == [errors[radius] for radius in sampled]
    assert {*ours.answers, *all_cores.answers} == {np.argmin(errors)}
    report.speed(
        "`learn_radius`, radii to 20%",
        f"aeon, scaled from {TIMED_PASSES} of {radii} passes",
        "OSULeaf, train",
        Target(100, 500),
        ours=ours.seconds,
        theirs=radii * np.mean([each.seconds for each in passes]),
        all_cores=all_cores.seconds,
    )
