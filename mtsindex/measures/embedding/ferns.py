"""The features of a series: how often each outcome of many random ferns occurs, and some peaks.

A *test* asks at each step whether a response is above a threshold. The *response* is a signed sum
of a few channels, perhaps differenced or smoothed, convolved with nine dilated taps as in
MiniRocket (Dempster et al., 2021). A *fern* (Özuysal et al., 2007) is three tests, whose answers
give one of eight *outcomes*. So it counts how often patterns occur together, in any channels and at
any time scales, where MiniRocket counts each pattern alone.

An answer rises from 0 to 1 along a ramp, so that rounding cannot flip it. A feature is the root of
an outcome's share of the steps, which gives rare and common ones about the same variance. Shares
miss how large a brief event is, so each test's greatest response is a feature too.

A *bank* is six tests and four ferns in each lane of a vector. Each test serves two ferns, which
halves the work. The lanes share their dilations and the channels that they may use. Nothing is
summed across lanes, so short series fill the vectors as long ones do.
"""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.runtime.alignment import aligned
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import allocating, helper, inlined, kernel
from mtsindex.runtime.simd import (
    WIDTH,
    absolute,
    load,
    maximum,
    minimum,
    multiply_add,
    peek,
    register_width,
    root,
    splat,
    store,
    zeros,
)

TESTS, TAPS = 6, 9
_FERNS = (0, 1, 2), (0, 3, 4), (1, 3, 5), (2, 4, 5)  # no two share more than one test
_OUTCOMES = 8
_VECTORS_A_BANK = TESTS + len(_FERNS) * _OUTCOMES
FEATURES_A_BANK = _VECTORS_A_BANK * WIDTH
LARGEST_FEATURE = 1023
_HALF_PEAK = 16  # in widths of its ramp, the response that is halfway to LARGEST_FEATURE

# The rows of `Ferns.settings` that follow the taps.
SMOOTHING = TAPS  # the weight of the past in an exponential moving average; 0 for none
DIFFERENCED = TAPS + 1  # 1 to take differences between steps, else 0
REPEATED = TAPS + 2  # 1 to pad with the end values, 0 to pad with the channels' centres
TAP_SUM = TAPS + 3  # exactly 0 or 1, which the rounded taps would miss
THRESHOLD, SLOPE = TAPS + 4, TAPS + 5  # of the ramp
SETTINGS = TAPS + 6

_TILE = 4  # steps summed at once, which hides the latency of each sum
_MOST_UNITS = 1e9  # values are clipped to this many of their channel's unit, to fit float32
_NOT_SUBNORMAL = 1e-30  # a moving average would decay into numbers that are slow to compute with


class Ferns(NamedTuple):
    """Bank b has the TESTS tests from TESTS * b."""

    mixes: Array  # (test, input, lane) float32: the weight of each input
    settings: Array  # (test, SETTINGS, lane) float32
    centers: Array  # (channel,) float64: subtracted from the values
    units: Array  # (channel,) float64: which are then divided by this
    inputs: Array  # (test, input) int32: channels
    dilations: Array  # (test,) int32: steps between two taps


class _Work(NamedTuple):
    """A series' level is kept apart from its shape, whose digits it would take in float32."""

    levels: Array  # (channel,): the mean
    shapes: Array  # (channel, step): the values less the mean
    signal: Array  # (step, lane): what the taps are applied to, padded at both ends
    steps: int


@allocating
def _new_vectors(count: int) -> Array:
    """Flat zeros."""
    vectors = aligned(count * WIDTH, np.empty(0, np.float32))
    vectors.fill(0)
    return vectors


@allocating
def _new_work(values: Array) -> _Work:
    _, steps, channels = values.shape
    shapes = np.zeros((channels, steps + _TILE), np.float32)
    return _Work(np.zeros(channels, np.float32), shapes, _new_vectors(2 * steps + _TILE), steps)


@inlined
def _clipped(value: float) -> float:
    return min(max(value, -_MOST_UNITS), _MOST_UNITS)


@helper
def _standardize(series: Array, ferns: Ferns, work: _Work) -> None:
    """Subtracting step 0 first makes the shape of a flat channel exactly 0."""
    for channel in range(series.shape[1]):
        first, unit, mean = series[0, channel], ferns.units[channel], 0.0
        for step in range(work.steps):
            mean += series[step, channel] - first
        mean /= work.steps
        work.levels[channel] = _clipped((first - ferns.centers[channel] + mean) / unit)
        for step in range(work.steps):
            work.shapes[channel, step] = _clipped((series[step, channel] - first - mean) / unit)


@inlined
def _setting(ferns: Ferns, test: int, row: int) -> Any:
    return load(ferns.settings, (test * SETTINGS + row) * WIDTH, WIDTH)


@inlined
def _store_tile(array: Array, step: int, a: Any, b: Any, c: Any, d: Any) -> None:
    store(array, step * WIDTH, a)
    store(array, (step + 1) * WIDTH, b)
    store(array, (step + 2) * WIDTH, c)
    store(array, (step + 3) * WIDTH, d)


@inlined
def _filtered(average: Any, value: Any, previous: Any, gains: Any) -> Any:
    news = multiply_add(value, gains[1], multiply_add(previous, gains[2], _NOT_SUBNORMAL))
    return multiply_add(average, gains[0], news)


@inlined
def _write_signal(ferns: Ferns, test: int, work: _Work, start: int) -> Any:
    """Sum, difference and smooth the inputs' shapes, from step `start`. Returns their level."""
    count, shapes = ferns.inputs.shape[1], work.shapes
    differenced, past = _setting(ferns, test, DIFFERENCED), _setting(ferns, test, SMOOTHING)
    level = previous = zeros(shapes, WIDTH)
    for at in range(test * count, (test + 1) * count):
        weight, channel = load(ferns.mixes, at * WIDTH, WIDTH), peek(ferns.inputs, at)
        level = multiply_add(weight, peek(work.levels, channel), level)
        previous = multiply_add(weight, peek(shapes, channel * shapes.shape[1]), previous)
    average, gains = previous * (1 - differenced), (past, 1 - past, differenced * (past - 1))
    for step in range(0, work.steps, _TILE):
        a = b = c = d = zeros(shapes, WIDTH)
        for at in range(test * count, (test + 1) * count):
            weight = load(ferns.mixes, at * WIDTH, WIDTH)
            place = peek(ferns.inputs, at) * shapes.shape[1] + step
            a = multiply_add(weight, peek(shapes, place), a)
            b = multiply_add(weight, peek(shapes, place + 1), b)
            c = multiply_add(weight, peek(shapes, place + 2), c)
            d = multiply_add(weight, peek(shapes, place + 3), d)
        first = _filtered(average, a, previous, gains)
        second = _filtered(first, b, a, gains)
        third = _filtered(second, c, b, gains)
        average, previous = _filtered(third, d, c, gains), d
        _store_tile(work.signal, start + step, first, second, third, average)
    return level * (1 - differenced)


@helper
def _respond(ferns: Ferns, test: int, work: _Work, out: Array, first: int) -> None:
    """Write a test's responses to `out`, a vector for each step from `first`, and _TILE more."""
    signal, steps, dilation = work.signal, work.steps, ferns.dilations[test]
    margin = TAPS // 2 * dilation
    level = _write_signal(ferns, test, work, margin)

    repeated = _setting(ferns, test, REPEATED)
    center = level * (repeated - 1)
    before = multiply_add(load(signal, margin * WIDTH, WIDTH), repeated, center)
    after = multiply_add(load(signal, (margin + steps - 1) * WIDTH, WIDTH), repeated, center)
    for step in range(margin):
        store(signal, step * WIDTH, before)
        store(signal, (margin + steps + step) * WIDTH, after)

    level = level * _setting(ferns, test, TAP_SUM)
    for step in range(0, steps, _TILE):
        a = b = c = d = level
        for tap in range(TAPS):
            weight, at = _setting(ferns, test, tap), (step + tap * dilation) * WIDTH
            a = multiply_add(weight, load(signal, at, WIDTH), a)
            b = multiply_add(weight, load(signal, at + WIDTH, WIDTH), b)
            c = multiply_add(weight, load(signal, at + 2 * WIDTH, WIDTH), c)
            d = multiply_add(weight, load(signal, at + 3 * WIDTH, WIDTH), d)
        _store_tile(out, first + step, a, b, c, d)


@inlined
def _answer(ferns: Ferns, test: int, responses: Array, first: int, steps: int) -> Any:
    """Turn a test's responses into answers, in place. Returns their peak, squeezed into 0 to 1."""
    threshold, slope = _setting(ferns, test, THRESHOLD), _setting(ferns, test, SLOPE)
    peak = splat(-np.inf, slope)
    for at in range(first * WIDTH, (first + steps) * WIDTH, WIDTH):
        ramp = (load(responses, at, WIDTH) - threshold) * slope
        peak = maximum(ramp, peak)
        store(responses, at, minimum(maximum(ramp + 0.5, 0), 1))
    return multiply_add(peak / (absolute(peak) + _HALF_PEAK), 0.5, 0.5)


@helper
def _count_outcomes(answers: Array, tests: Any, steps: int, out: Array, at: int) -> None:
    """Write one fern's features from vector `at`. `answers` has the bank's tests in turn."""
    width = register_width(answers, 1)  # eight sums leave no room for more
    for lane in range(0, WIDTH, width):
        a = b = c = d = e = f = g = h = zeros(answers, width)
        for step in range(steps):
            p = load(answers, (tests[0] * steps + step) * WIDTH + lane, width)
            q = load(answers, (tests[1] * steps + step) * WIDTH + lane, width)
            r = load(answers, (tests[2] * steps + step) * WIDTH + lane, width)
            both, not_r = p * q, 1 - r
            only_p, only_q = p - both, q - both
            neither = 1 - p - only_q
            a, b = multiply_add(both, r, a), multiply_add(both, not_r, b)
            c, d = multiply_add(only_p, r, c), multiply_add(only_p, not_r, d)
            e, f = multiply_add(only_q, r, e), multiply_add(only_q, not_r, f)
            g, h = multiply_add(neither, r, g), multiply_add(neither, not_r, h)
        place = at * WIDTH + lane
        for count in (a, b, c, d, e, f, g, h):
            store(out, place, root(maximum(count * (1 / steps), 0)))
            place += WIDTH


@helper
def _fill(ferns: Ferns, work: _Work, answers: Array, shares: Array, features: Array) -> None:
    steps = work.steps
    for bank in range(len(ferns.dilations) // TESTS):
        for at in range(TESTS):
            _respond(ferns, bank * TESTS + at, work, answers, at * steps)
            store(shares, at * WIDTH, _answer(ferns, bank * TESTS + at, answers, at * steps, steps))
        for at in range(len(_FERNS)):
            _count_outcomes(answers, _FERNS[at], steps, shares, TESTS + at * _OUTCOMES)
        out = features[bank * FEATURES_A_BANK :]
        for at in range(FEATURES_A_BANK):
            out[at] = np.int32(shares[at] * np.float32(LARGEST_FEATURE) + np.float32(0.5))


@kernel
def features_of(values: Array, arrays: Any) -> Array:
    """(item, feature) int16, from float64 (item, step, channel) and `ferns[:]`."""
    ferns, work = Ferns(*arrays), _new_work(values)
    answers, shares = _new_vectors(TESTS * work.steps + _TILE), _new_vectors(_VECTORS_A_BANK)
    features = np.empty((len(values), len(ferns.dilations) // TESTS * FEATURES_A_BANK), np.int16)
    for item in range(len(values)):
        _standardize(values[item], ferns, work)
        _fill(ferns, work, answers, shares, features[item])
    return features


@kernel
def responses_of(values: Array, arrays: Any, test: int) -> Array:
    """One test's responses at every step of every item, flat, with the lanes last."""
    ferns, work = Ferns(*arrays), _new_work(values)
    responses = _new_vectors(len(values) * work.steps + _TILE)
    for item in range(len(values)):
        _standardize(values[item], ferns, work)
        _respond(ferns, test, work, responses, item * work.steps)
    return responses[: len(values) * work.steps * WIDTH]


def is_peak(features: int) -> Array:
    """Flags the features that are a test's greatest response, and not an outcome's share."""
    return np.arange(features) % FEATURES_A_BANK < TESTS * WIDTH


def widest_dilation(steps: int) -> int:
    """At which the taps still fit in a series. The kernels have no room for a wider one."""
    return (steps - 1) // (TAPS - 1)


def seconds_an_item(ferns: Ferns, steps: int) -> float:
    return 4e-5 + len(ferns.dilations) * steps * 4e-9
