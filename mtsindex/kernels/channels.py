"""How much each channel varies within items."""

import numpy as np

from mtsindex.kernels.jit import kernel
from mtsindex.kernels.packed import Array, Packed
from mtsindex.kernels.prepare import Preparation, prepare_one
from mtsindex.kernels.spectra import Spectra

_SHARE_UNITS = 2.0**32  # shares are summed as whole numbers, so no order of items can show


@kernel
def root_mean_squares(series: Packed, rows: Array, preparation: Preparation) -> Array:
    """(row, channel), for a preparation that keeps every channel."""
    result = np.zeros((len(rows), series.channels))
    for at in range(len(rows)):
        one, squares = prepare_one(series, rows[at], preparation), result[at]
        for step in range(len(one)):
            for channel in range(series.channels):
                squares[channel] += one[step, channel] * one[step, channel]
        for channel in range(series.channels):
            squares[channel] = np.sqrt(squares[channel] / len(one))
    return result


@kernel
def summed_shares(spectra: Spectra, rows: Array) -> Array:
    """Each channel's share of an item's variance, Σ λᵢ·aᵢ² / Σ λᵢ, summed over `rows`."""
    channels = spectra.channels
    sums, variances = np.zeros(channels, np.int64), np.empty(channels)
    for row in rows:
        variances[:] = 0
        whole = 0.0
        for component in range(spectra.offsets[row], spectra.offsets[row + 1]):
            value, axis = spectra.values[component], spectra.vectors[component * channels :]
            whole += value
            for channel in range(channels):
                variances[channel] += value * axis[channel] * axis[channel]
        if whole > 0:
            for channel in range(channels):
                sums[channel] += round(variances[channel] / whole * _SHARE_UNITS)
    return sums
