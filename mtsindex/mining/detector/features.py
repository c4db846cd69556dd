"""What the default detector compares of a window, for nearest.py.

A window's features are a (feature, channel) array. For each channel they are:

- its level: the mean;
- its roughness: the root mean square of the changes from step to step;
- its relation to the others: the deviation of what a linear fit on them leaves unexplained;
- its shape: the means of `_PIECES` equal pieces, less the level.

Each is divided by its spread over the normal windows, so units do not matter. The constants were
chosen on the training halves of reproduce/anomalies.py.
"""

from typing import NamedTuple

import numpy as np

from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import kernel

_LEVEL, _ROUGHNESS, _RELATION, _SHAPE = range(4)
_PIECES = 8
FEATURES = _SHAPE + _PIECES

_OTHER_WEIGHT = 0.5  # of roughness, relation and shape, each against level
# A window of a few cycles has a shape that varies much with its phase, yet is met again closely.
_MOST_CYCLES, _CYCLE_WEIGHT = 3, 10
_LEVEL_DRIFT, _SHAPE_DRIFT = 20, 4  # added to the spreads, for a channel that only drifts
_DRIFT_BLOCKS = 4
_RIDGE = 1e-3  # keeps the linear fit defined when channels are copies of each other
_LEAST_SPREAD = 1e-3  # of a feature, in deviations of its channel
_CONSTANT_DEVIATION = 1e-3  # stands in for that of a constant channel, as a share of its value
_LARGEST = 1e9  # deviations; beyond this, squares could overflow the index's float32
_BATCH_VALUES = 2**22  # that one kernel call reads, so that Ctrl-C lands soon


class Scaling(NamedTuple):
    """All that the features take from the normal data."""

    center: Array
    deviation: Array
    unexplained: Array  # (channel, channel): from a standardised step to each channel's residual
    spreads: Array  # (feature, channel)

    def standardized(self, values: Array) -> Array:
        limit = _LARGEST * self.deviation
        return (values - self.center).clip(-limit, limit) / self.deviation  # type: ignore[no-any-return]

    def features(self, values: Array, starts: Array, length: int) -> Array:
        """Of the windows at rising `starts`. A window's bits never depend on the other windows."""
        found = np.zeros((len(starts), *self.spreads.shape))
        channels, at = values.shape[1], 0
        while at < len(starts):
            most = starts.searchsorted(starts[at] + _BATCH_VALUES // channels**2, "right")
            stop = min(int(most), at + 1 + _BATCH_VALUES // (length * channels))
            steps = self.standardized(values[starts[at] : starts[stop - 1] + length])
            own = starts[at:stop] - starts[at]
            _describe(np.ascontiguousarray(steps), self.unexplained, own, length, found[at:stop])
            at = stop
        found /= self.spreads
        return found


def fit_features(
    values: Array, runs: Array, starts: Array, length: int, period: int, whole: Scaling | None
) -> tuple[Scaling, Array]:
    """A scaling fitted to `runs`, and the features of their windows at `starts`.

    `whole` is the scaling of all the data, if `runs` are only a part. No spread falls below half
    of its own: a channel that moves only in the part left out would get an unbounded weight.
    """
    steps, channels = np.concatenate([values[start:stop] for start, stop in runs]), values.shape[1]
    center, deviation = whole[:2] if whole else _units(steps)
    scaling = Scaling(center, deviation, np.eye(channels), np.ones((FEATURES, channels)))
    steps = scaling.standardized(steps)
    ridge = max(_RIDGE, (channels / len(steps)) ** 2)  # or a fit on few steps would explain noise
    precision = np.linalg.inv(np.cov(steps.T) + ridge * np.eye(channels))
    scaling = scaling._replace(unexplained=np.ascontiguousarray(precision / precision.diagonal()))
    features = scaling.features(values, starts, length)
    variances, drift = features.var(axis=0), _drift(steps)
    variances[_LEVEL] += (_LEVEL_DRIFT * drift) ** 2
    variances[_SHAPE:] = variances[_SHAPE:].sum(axis=0) + (_SHAPE_DRIFT * drift) ** 2
    spreads = np.sqrt(variances) + _LEAST_SPREAD
    spreads[_ROUGHNESS:] /= _OTHER_WEIGHT
    if 0.9 * period <= length <= _MOST_CYCLES * period:
        spreads[_SHAPE:] /= _CYCLE_WEIGHT
    if whole:
        spreads = np.maximum(spreads, whole.spreads / 2)
    features /= spreads
    return scaling._replace(spreads=spreads), features


def _units(steps: Array) -> tuple[Array, Array]:
    shifted = steps - steps[0]  # so that a constant channel becomes exactly 0
    deviation = shifted.std(axis=0)
    constant = _CONSTANT_DEVIATION * np.where(np.abs(steps[0]) > 1e-100, np.abs(steps[0]), 1)
    return steps[0] + shifted.mean(axis=0), np.where(deviation > 0, deviation, constant)


def _drift(steps: Array) -> Array:
    """From 0 to about 1: how much more each channel wanders than the steadiest does.

    A smooth channel whose mean differs between long blocks, such as a temperature, will go on to
    levels that the normal data never had. A noisy one whose mean differs has changed state.
    """
    blocks = np.array_split(steps, min(_DRIFT_BLOCKS, len(steps)))
    smoothness = (1 - np.diff(steps, axis=0).var(axis=0) / 2).clip(0)
    drift: Array = smoothness**2 * np.var([block.mean(axis=0) for block in blocks], axis=0)
    return drift - drift.min()  # type: ignore[no-any-return]


@kernel
def _describe(steps: Array, unexplained: Array, starts: Array, length: int, found: Array) -> None:
    """Add the unscaled features of each window to `found`, which holds zeros."""
    channels, pieces = steps.shape[1], min(_PIECES, length)
    residuals, sums = np.zeros(steps.shape), np.empty(channels)
    for step in range(len(steps)):
        for other in range(channels):
            for c in range(channels):
                residuals[step, c] += steps[step, other] * unexplained[other, c]
    for window in range(len(starts)):
        start, own = starts[window], found[window]
        for c in range(channels):
            sums[c] = 0
        for piece in range(pieces):
            first, stop = start + piece * length // pieces, start + (piece + 1) * length // pieces
            for c in range(channels):
                total = changes = shifts = squares = 0.0
                for step in range(first, stop):
                    change = steps[step, c] - steps[max(step - 1, start), c]
                    shift = residuals[step, c] - residuals[start, c]
                    total += steps[step, c]
                    changes += change * change
                    shifts += shift
                    squares += shift * shift
                own[_SHAPE + piece, c] = total / (stop - first)
                own[_LEVEL, c] += total / length
                own[_ROUGHNESS, c] += changes / (length - 1)
                own[_RELATION, c] += squares / length
                sums[c] += shifts / length
        for c in range(channels):
            own[_ROUGHNESS, c] = np.sqrt(own[_ROUGHNESS, c])
            own[_RELATION, c] = np.sqrt(max(own[_RELATION, c] - sums[c] * sums[c], 0.0))
            for piece in range(pieces):
                own[_SHAPE + piece, c] -= own[_LEVEL, c]
