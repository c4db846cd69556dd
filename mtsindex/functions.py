"""Distances, bounds and warping paths between series, with no database."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from mtsindex.errors import InputError, InputTypeError
from mtsindex.inputs import as_collection, as_series
from mtsindex.inputs.limits import check_size
from mtsindex.inputs.options import checked_threads, whole_number
from mtsindex.kernels import window
from mtsindex.kernels.packed import Array, pack
from mtsindex.kernels.path import cheapest_path
from mtsindex.kernels.prepare import Prepared
from mtsindex.measures.band import Band, BandOption, checked_band, window_of
from mtsindex.measures.base import Matcher, Measure
from mtsindex.measures.default import measure_or_default
from mtsindex.measures.dtw import DTW, WarpMatcher
from mtsindex.measures.eros import Eros
from mtsindex.measures.matrix import distance_matrix
from mtsindex.measures.source import Corpus, Members, Source

Weights: TypeAlias = str | Sequence[float] | Array

_FIRST, _SECOND, _BOTH = np.array([0]), np.array([1]), np.array([0, 1])


def _described_pair(
    a: Any, b: Any, measure: Measure | None, *, for_distance: bool = True
) -> tuple[Matcher[Any], Any]:
    """The measure bound to the pair, and the features of both series, as rows 0 and 1."""
    first, layout = as_series(a, what="the first series")
    second, layout = as_series(b, layout, what="the second series")
    source = Source(pack([first, second], layout.channels))
    matcher = measure_or_default(measure, layout.channels).bind(Corpus([Members(source)], layout))
    if for_distance:
        matcher.check_lengths((len(first),) * 2, (len(second),) * 2)
    return matcher, matcher.describe_stored(source, _BOTH)[0]


def _both(pair: Prepared) -> tuple[Array, Array]:
    values, (start, middle, stop), channels = pair
    return values[start:middle].reshape(-1, channels), values[middle:stop].reshape(-1, channels)


def distance(a: Any, b: Any, measure: Measure | None = None) -> float:
    """The distance between two series. Eros weights and a mean length come from the pair."""
    matcher, features = _described_pair(a, b, measure)
    return float(matcher.distances(features, _FIRST, features, _SECOND)[0])


def pairwise(
    xs: Any, ys: Any = None, *, measure: Measure | None = None, threads: int | None = None
) -> Array:
    """The float64 matrix of distances from each of `xs` to each of `ys`, or to each of `xs`.

    Eros weights and a mean length come from `ys` if it is given, and else from `xs`.
    """
    workers = checked_threads(threads)
    left, layout = as_collection(xs, what="series")
    right, layout = (None, layout) if ys is None else as_collection(ys, layout, what="ys series")
    rows, columns = Source(left), right and Source(right)
    reference = columns or rows
    corpus = Corpus([Members(reference)] if reference.series.items else [], layout, workers)
    matcher = measure_or_default(measure, layout.channels).bind(corpus)
    return distance_matrix(matcher, rows, columns, workers)


def d_eros(a: Any, b: Any, weights: Weights = "ratio") -> float:
    """√(Σ wᵢ·min(‖aᵢ − bᵢ‖, ‖aᵢ + bᵢ‖)²) over the two series' principal axes (equation 7)."""
    return distance(a, b, Eros(weights))


def eros_similarity(a: Any, b: Any, weights: Weights = "ratio") -> float:
    """Σ wᵢ·|⟨aᵢ, bᵢ⟩|, from 0 to 1, which is 1 − D_Eros² / 2 (equation 5)."""
    return max(1 - d_eros(a, b, weights) ** 2 / 2, 0.0)


def d_min(a: Any, b: Any, weights: Weights = "ratio") -> float:
    """The lower bound √(Σ wᵢ·‖|aᵢ| − |bᵢ|‖²) on D_Eros (equation 9)."""
    return _between_axes(a, b, weights, np.abs)


def d_max(a: Any, b: Any, weights: Weights = "ratio") -> float:
    """The upper bound √(Σ wᵢ·‖aᵢ − bᵢ‖²) on D_Eros (equation 8).

    It depends on the axes' signs: the first entry of about the largest magnitude is positive.
    """
    return _between_axes(a, b, weights, np.positive)


def _between_axes(a: Any, b: Any, weights: Weights, transform: np.ufunc) -> float:
    matcher, spectra = _described_pair(a, b, Eros(weights))
    first, second = (transform(spectra.axes(row).astype(np.float64)) for row in (0, 1))
    shared, either = sorted((len(first), len(second)))
    squares = np.full(either, 2.0)  # a component that is null in one series only
    squares[:shared] = np.square(first[:shared] - second[:shared]).sum(axis=1)
    fixed: Any = matcher.measure
    return float(np.sqrt(squares @ fixed.weights[:either]))


def envelope(
    series: Any, band: BandOption = "10%", length: int | None = None
) -> tuple[Array, Array]:
    """The least and greatest value of `series` that each step of a partner can be aligned with.

    The partner has `length` steps, by default as many as `series`.
    """
    values, _ = as_series(series, what="the series")
    band, steps = (
        checked_band(band),
        len(values) if length is None else whole_number("length", length, 1),
    )
    check_size(steps, values.shape[1], "The envelope")
    if isinstance(band, Band) and not len(band) == steps == len(values):
        raise InputError(
            f"The band has {len(band)} steps, but the series has {len(values)} and its partner "
            f"{steps}. Resample them to the band's length."
        )
    first, last = window.intervals(window_of(band), steps, len(values))
    lower, upper = window.envelope(values.astype(np.float64), first, last)
    shape = (steps, values.shape[1]) if np.ndim(series) == 2 else (steps,)
    return lower.reshape(shape), upper.reshape(shape)


def lb_keogh(a: Any, b: Any, band: BandOption = "10%") -> float:
    """A lower bound on DTW: the larger of each series' distance to the other's envelope."""
    first, second = _both(_described_pair(a, b, DTW(band), for_distance=False)[1])

    def one_way(series: Array, other: Array) -> float:
        gaps = series - np.clip(series, *envelope(other, band, len(series)))
        return float(np.sqrt(np.square(gaps).sum()))

    return max(one_way(first, second), one_way(second, first))


def warping_path(a: Any, b: Any, measure: Measure | None = None) -> Array:
    """The (n, 2) pairs of steps (i in `a`, j in `b`) along a cheapest path, first to last.

    `measure` is `DTW()` by default. If it resamples, the steps are those of the resampled series.
    This takes a byte of memory for each cell of the band, and like `distance` refuses more than
    10⁹ cells.
    """
    matcher, features = _described_pair(a, b, DTW() if measure is None else measure)
    if not isinstance(matcher, WarpMatcher):
        raise InputTypeError(f"{measure!r} does not align steps, so it has no path. Use DTW().")
    return cheapest_path(*_both(features), matcher.window)
