"""Euclidean distances of all windows at once for filter.py, from dot products with the pattern.

‖x − q‖² = ‖x‖² + ‖q‖² − 2⟨x, q⟩ loses digits, so each distance gets its own error bound.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mtsindex.measures.dtw.windows.rolling import ScaledPattern, fill_from, new_stats
from mtsindex.measures.overlaps import Candidates
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import kernel
from mtsindex.series.prepare import AS_GIVEN, Prepared

_PRECISE = 2.0**-14  # a looser window, as near a huge outlier, is left to be bounded on its own
_FFT_ERROR = 2.0**-42  # of one product, as a share of both norms: far above 2⁻⁵³ · 13 · log₂ size


@kernel
def _bound(
    values: Array,
    candidates: Candidates,
    target: ScaledPattern,
    dots: Array,
    errors: Array,
    energy: float,
) -> None:
    (steps, channels), starts = target.query.shape, candidates.starts
    stats, squares, slack = new_stats(steps, channels), np.empty(steps), np.empty(steps)
    rounding, stop = 2.0**-48 * (steps + channels), 0
    while stop < len(starts):
        at, stop = stop, fill_from(values, starts, stop, target, stats)
        first, count = starts[at], starts[stop - 1] - starts[at] + 1
        for window in range(count):
            squares[window], slack[window] = energy, rounding * (energy + 4 * channels)
        for channel in range(channels):
            sums = stats.squares[channel]
            shifts, gains = stats.shifts[channel], stats.gains[channel]
            later, products, error = sums[steps:], dots[channel, first:], errors[channel]
            for window in range(count):
                whole, gain = sums[window] + later[window], gains[window]
                own = (whole - steps * shifts[window] * shifts[window]) * gain
                squares[window] += (own - 2 * products[window]) * gain
                slack[window] += (rounding * whole * gain + 2 * error) * gain
        for each in range(at, stop):
            square, error = squares[starts[each] - first], slack[starts[each] - first]
            if abs(square) + error < np.inf:
                candidates.lows[each] = np.sqrt(max(square - error, 0.0)) / target.unit
            if error < _PRECISE * square < np.inf:
                candidates.highs[each] = np.sqrt(square + error) / target.unit


class Correlator:
    """Takes the products by FFT, in overlapping runs a few times as long as the pattern."""

    def __init__(self, query: Array, target: ScaledPattern) -> None:
        """`query` is the target's in float64."""
        steps, self._target = len(query), target
        self._size = max(1 << (2 * steps).bit_length(), 1024)
        self._spectrum = np.fft.rfft(query.T, self._size).conj()[:, None]
        energies = np.square(query).sum(axis=0)
        # A window's mean is left in its products, where it meets a pattern that sums to about 0.
        leak = np.abs(query.sum(axis=0)) * (target.normalize != AS_GIVEN)
        self._energy = float(energies.sum())
        self._errors = (_FFT_ERROR + 2.0**-50 * steps) * np.sqrt(energies) + leak

    @np.errstate(all="ignore")  # windows that overflow keep the bounds that they had
    def bound(self, excerpt: Prepared, candidates: Candidates) -> None:
        target, size = self._target, self._size
        steps, channels = target.query.shape
        values = excerpt.values[: excerpt.offsets[-1]].reshape(-1, channels)
        base = target.origin if target.normalize == AS_GIVEN else values[0]
        hop = size - steps + 1
        padded = np.zeros((channels, (len(values) - steps) // hop * hop + size))
        np.subtract(values.T, base[:, None], out=padded[:, : len(values)])
        spectra = np.fft.rfft(sliding_window_view(padded, size, axis=1)[:, ::hop])
        spectra *= self._spectrum
        products = np.ascontiguousarray(np.fft.irfft(spectra)[..., :hop]).reshape(channels, -1)
        errors = self._errors * np.sqrt(np.einsum("ij,ij->i", padded, padded))
        _bound(excerpt.values, candidates, target, products, errors, self._energy)
