"""Draws random ferns, and places their thresholds among the sample's responses. It uses no labels.

The constants were chosen by cross-validation on the training items of reproduce/neighbours.py.
"""

from collections.abc import Callable

import numpy as np

from mtsindex.measures.base import PREPARED_VALUES
from mtsindex.measures.embedding import ferns as layout
from mtsindex.measures.embedding.ferns import TAPS, TESTS, Ferns, responses_of, widest_dilation
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array, frozen
from mtsindex.runtime.simd import WIDTH

BANKS = 28  # about 17,000 features; three times as many cut the error by only 0.005
_INPUTS = 8  # channels that a test may sum, unless it takes more for all of them to be used

# The shares of the tests that do each of these.
_SMOOTHED, _DIFFERENCED, _REPEATED = 0.5, 0.2, 0.5
_UNFILTERED = 0.1  # they have one tap, and so see levels and how channels vary together

_EXAMPLES = 4  # items whose responses place a test's threshold
_QUANTILES = 0.25, 0.75  # of those responses, between which it lies
_RAMP = 0.25  # its width, in deviations of the responses
_ROUNDING = 1e-4  # of a response, against the variation within an item; no ramp is narrower
_ORDINARY = 0.95  # the share of the items that count in full toward a channel's unit


def draw_ferns(
    values: Callable[[Array], Array], items: int, rng: np.random.Generator, threads: int
) -> Ferns:
    """`values` gives the (item, step, channel) values of any of the `items`."""
    _, steps, channels = values(np.arange(1)).shape
    centers, units, variation = _channel_units(values, items, steps * channels, threads)
    inputs, mixes = _draw_mixes(channels, rng)
    dilations = ((steps - 1) / (TAPS - 1)) ** rng.random(len(inputs))
    dilations = np.minimum(dilations, widest_dilation(steps)).astype(np.int32)
    settings = _draw_settings(dilations, rng)
    ferns = Ferns(*map(frozen, (mixes, settings, centers, units, inputs, dilations)))

    examples = rng.integers(items, size=(len(inputs), _EXAMPLES))
    ranks = (rng.uniform(*_QUANTILES, (len(inputs), WIDTH)) * _EXAMPLES * steps).astype(int)

    def place(test: int) -> None:
        responses = responses_of(values(examples[test]), ferns[:], test).reshape(-1, WIDTH)
        lanes = np.sort(responses.T)
        width = _RAMP * lanes.std(axis=1, dtype=np.float64) + _ROUNDING * variation
        settings[test, layout.THRESHOLD] = lanes[np.arange(WIDTH), ranks[test]]
        settings[test, layout.SLOPE] = 1 / width

    parallel.run(place, range(len(inputs)), threads)
    return ferns


def _channel_units(
    values: Callable[[Array], Array], items: int, item_values: int, threads: int
) -> tuple[Array, Array, float]:
    """Each channel's centre and unit, and the usual variation within an item, in those units.

    Deviations are absolute, since the square of a tiny one would vanish.
    """

    def summarize(places: Array) -> Array:
        some = values(places)
        shifted = some - some[:, :1]
        means = shifted.mean(axis=1, keepdims=True)
        return np.stack([(some[:, :1] + means)[:, 0], np.abs(shifted - means).mean(axis=1)])

    tasks = parallel.in_batches(np.arange(items), PREPARED_VALUES // 8 // item_values + 1)
    levels, within = np.concatenate(parallel.run(summarize, tasks, threads), axis=1)
    centers = np.median(levels, axis=0)
    units = np.array([_ordinary_mean(each) for each in (within + np.abs(levels - centers)).T])
    units = np.where(units > 0, units, np.where(centers != 0, np.abs(centers), 1))
    variation = _ordinary_mean((np.minimum(within, units) / units).ravel())
    return centers, units, max(variation, 1e-12) if variation else 1.0


def _ordinary_mean(deviations: Array) -> float:
    """A mean that a few wild items cannot raise."""
    if not deviations.any():
        return 0.0
    cap = np.quantile(deviations[deviations > 0], _ORDINARY, method="lower")
    return float(np.minimum(deviations, cap).mean())


def _draw_mixes(channels: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Each test's channels, and each lane's signs for them. Few channels are likelier than many."""
    tests = BANKS * TESTS
    count = min(channels, max(_INPUTS, -(-channels // tests)))
    rounds = [rng.permutation(channels) for _ in range(-(-tests * count // channels))]
    inputs = np.concatenate(rounds)[: tests * count].reshape(tests, count)
    summed = ((count + 1) ** rng.random((tests, 1, WIDTH))).astype(int)
    used = rng.random((tests, count, WIDTH)).argsort(axis=1) < summed
    return inputs.astype(np.int32), (used * rng.choice([-1, 1], used.shape)).astype(np.float32)


def _draw_settings(dilations: Array, rng: np.random.Generator) -> Array:
    def share(chance: float) -> Array:
        return rng.random((len(dilations), WIDTH)) < chance

    settings = np.zeros((len(dilations), layout.SETTINGS, WIDTH), np.float32)
    taps, unfiltered = rng.normal(size=(len(dilations), TAPS, WIDTH)), share(_UNFILTERED)
    middle = np.arange(TAPS)[:, None] == TAPS // 2
    settings[:, :TAPS] = np.where(unfiltered[:, None], middle, taps - taps.mean(1, keepdims=True))
    settings[:, layout.TAP_SUM] = unfiltered
    # Over about the gap between two taps, which would otherwise alias the noise.
    settings[:, layout.SMOOTHING] = share(_SMOOTHED) * (dilations / (dilations + 2))[:, None]
    settings[:, layout.DIFFERENCED] = share(_DIFFERENCED)
    settings[:, layout.REPEATED] = share(_REPEATED)
    return settings
