"""A weighted average of series along their warping paths (the R-K band paper, section 3.1)."""

from typing import Any

import numpy as np

from mtsindex.errors import InputError, InputTypeError
from mtsindex.inputs import as_collection
from mtsindex.kernels.packed import Array, pack, pack_one
from mtsindex.kernels.prepare import prepare
from mtsindex.measures.base import UNPREPARED, Matcher, Measure
from mtsindex.measures.dtw import DTW, Euclidean
from mtsindex.measures.matrix import distance_matrix
from mtsindex.measures.options import checked_threads, finite_numbers
from mtsindex.measures.source import Corpus, Members, Source
from mtsindex.paths import warping_path

MAX_SERIES = 5000  # the distances of all pairs are kept


def average(
    series: Any,
    weights: Any = None,
    *,
    measure: Measure | None = None,
    threads: int | None = None,
) -> Array:
    """One float64 (time, channel) series that averages both the values and the timing of many.

    The closest two are merged along their warping path, and the result carries their summed
    weight, until one is left. A series of weight 0 is left out. `measure` is a `DTW` (the default)
    or `Euclidean`. Its `length` and `normalize` apply to what is averaged; `channels` and `scale`
    only steer the alignment, so the result has every channel and can be a query under it.
    """
    measure, workers = DTW() if measure is None else measure, checked_threads(threads)
    if not isinstance(measure, DTW | Euclidean):
        raise InputTypeError(
            f"An average aligns series in time, so measure must be mts.DTW() or mts.Euclidean(), "
            f"not {measure!r}."
        )
    packed, layout = as_collection(series, what="series")
    masses = _checked_weights(weights, packed.items)
    rows = np.flatnonzero(masses)
    if len(rows) > MAX_SERIES:
        raise InputError(
            f"There are {len(rows):,} series to average, and the limit is {MAX_SERIES:,}, since "
            "every pair is compared. Average a sample, or average the averages of groups."
        )
    matcher = measure.bind(Corpus([Members(Source(packed), masses > 0)], layout, workers))
    shaping = UNPREPARED._replace(
        length=matcher.preparation.length, normalize=matcher.preparation.normalize
    )
    values, offsets, channels = prepare(packed, rows, shaping)
    members = [each.reshape(-1, channels) for each in np.split(values, offsets[1:])[:-1]]
    return _merged(members, masses[rows], matcher, workers).copy()


def _checked_weights(weights: Any, count: int) -> Array:
    if weights is None:
        return np.ones(count)
    masses = np.array(finite_numbers("weights", weights))
    if len(masses) != count:
        raise InputError(f"There are {len(masses)} weights for {count} series. Give one for each.")
    if masses.min() < 0 or not masses.max():
        raise InputError("weights must be 0 or more, and not all 0.")
    scaled: Array = masses / masses.max()  # their sum cannot overflow
    return scaled


def _merged(members: list[Array], masses: Array, matcher: Matcher[Any], threads: int) -> Array:
    """A merged pair takes its first member's place. Ties go to the earliest pair."""
    channels, left = members[0].shape[1], set(range(len(members)))
    gaps = distance_matrix(matcher, Source(pack(members, channels)), None, threads)
    np.fill_diagonal(gaps, np.inf)
    least = gaps.min(axis=1)  # of each row, so that a merge does not read the whole matrix
    while len(left) > 1:
        one = int(least.argmin())
        other = int(gaps[one].argmin())
        share = masses[other] / (masses[one] + masses[other])
        members[one] = _pair_average(members[one], members[other], share, matcher.measure)
        masses[one] += masses[other]
        left.remove(other)
        rest = np.array(sorted(left - {one}), np.int64)
        if not len(rest):
            break
        bereft = least[rest] == np.minimum(gaps[one, rest], gaps[other, rest])
        others = Source(pack([members[at] for at in rest], channels))
        (row,) = distance_matrix(matcher, Source(pack_one(members[one])), others, threads)
        stale = rest[bereft & (row > least[rest])]
        gaps[:, other] = least[other] = np.inf
        gaps[one, rest] = gaps[rest, one] = row
        least[one], least[rest] = row.min(), np.minimum(least[rest], row)
        least[stale] = gaps[stale].min(axis=1)
    return members[0]


def _pair_average(x: Array, y: Array, share: float, measure: Measure) -> Array:
    """`share` is y's part of the weight. Each cell of the path gives a value and its time."""
    i, j = np.transpose(warping_path(x, y, measure))
    times, values = i + share * (j - i), x[i] + share * (y[j] - x[i])
    even = np.linspace(0, times[-1], int(times[-1] + 0.5) + 1)
    return np.stack([np.interp(even, times, channel) for channel in values.T], axis=1)
