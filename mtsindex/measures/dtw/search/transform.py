"""Centres, rotates and rescales the items of cache.py, and the queries of scan.py.

That changes no distance but for the scale. Envelopes are tighter along the principal *directions*
than along the channels, and the first few often hold most of a distance.
"""

import math
from typing import NamedTuple

import numpy as np

from mtsindex.index.sketch import sample_rows
from mtsindex.measures.dtw.bounds import float32_error
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import allocating, helper, inlined
from mtsindex.runtime.instructions import load_first, store_first
from mtsindex.runtime.simd import (
    DOUBLES,
    absolute,
    convert,
    largest,
    load,
    maximum,
    minimum,
    multiply_add,
    peek,
    splat,
    store,
    total,
    zeros,
)
from mtsindex.series.packed import Packed
from mtsindex.series.prepare import Preparation, Prepared, length_of, prepare

CLAMP = 1e12  # squares and their sums stay finite; clamping both sides only shrinks a distance
LARGEST_CODE = 127 * 256  # so that a 256th of any code fits in 8 bits
_MOST_ROTATED_CHANNELS = 128  # rotating costs channels² for each step
_LEADING_VARIANCE = 0.9  # the share, within items, that the leading directions must hold
_FAR = 16  # times the usual norm, for an outlier; 3 also caught the rare large motions of a gait
_SAMPLE_ITEMS = 256  # that the transform is fitted on
_SAMPLE_STEPS = 4096
_UNDERFLOW = 2.0**-500  # gaps much smaller than this vanish when squared, even in float64


class Transform(NamedTuple):
    """Maps a step x to `(x − center) · rotation · scale`. An empty `rotation` is skipped."""

    center: Array
    rotation: Array  # (channel, direction), orthogonal, padded to a multiple of DOUBLES
    scale: float
    leading: int  # this many directions hold nearly all variance; all of them, unless a few do


class Query(NamedTuple):
    """A transformed query. Its `middles` are subtracted from it, and from each item that it meets,
    so float32 loses no digits to a level that both share."""

    values: Array  # float32: (step, direction)
    leading: Array  # the same, on the leading directions
    middles: Array  # float32: of its range in each direction
    radius: float  # at least the norm of its half ranges
    unclamped: bool  # whether it is far from CLAMP, so that upper bounds hold


def _typical(sizes: Array) -> float:
    return float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0


def _tamed(vectors: Array, usual: float) -> Array:
    """Shorten the vectors that are _FAR times the `usual` length or more to that length."""
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors * (usual / np.where(norms > _FAR * usual, norms, usual)))


def fit_transform(series: Packed, preparation: Preparation) -> Transform:
    """Fit on a sample. The fit affects only speed.

    Outliers and far levels get no more weight than usual steps. Any direction tells those items
    apart, and what takes time is to tell a query from the items at its own level.
    """
    fitting = 2**21 * series.items // (series.offsets32[-1] + series.offsets64[-1])
    rows = sample_rows(series.items, int(np.clip(fitting, 1, _SAMPLE_ITEMS)))
    values, offsets, channels = prepare(series, rows, preparation)
    steps, edges = values[: offsets[-1]].reshape(-1, channels), offsets // channels
    chosen = np.random.default_rng(0).integers(len(steps), size=min(len(steps), _SAMPLE_STEPS))
    center = np.median(steps[chosen], axis=0)
    typical = _typical(np.abs(steps[chosen] - center).max(axis=1))
    scale = math.ldexp(1, -max(math.frexp(typical)[1], -500))
    if not 1 < channels <= _MOST_ROTATED_CHANNELS:
        return Transform(center, np.empty((0, 0)), scale, channels)
    means = np.add.reduceat(steps, edges[:-1]) / np.diff(edges)[:, None]
    means = means[np.searchsorted(edges, chosen, "right") - 1]
    shapes, levels = np.clip(
        np.array([steps[chosen] - means, means - center]) * scale, -CLAMP, CLAMP
    )
    spread = _typical(np.linalg.norm(shapes, axis=1))
    shapes = _tamed(shapes, spread)
    sample = shapes + _tamed(levels, spread)
    sample -= sample.mean(axis=0)
    directions = np.linalg.eigh(sample.T @ sample)[1][:, ::-1]
    variances = (shapes @ directions).var(axis=0)
    leading = int(np.count_nonzero(np.cumsum(variances) < _LEADING_VARIANCE * variances.sum())) + 1
    rotation = np.pad(directions, ((0, 0), (0, -channels % DOUBLES)))
    return Transform(center, rotation, scale, leading if 2.5 * leading <= channels else channels)


def transform_steps(steps: Array, transform: Transform) -> Array:
    """From (step, channel) to (direction, step)."""
    values = np.subtract(steps.T, transform.center[:, None], order="C")
    if transform.rotation.size:
        values = transform.rotation.T[: len(values)] @ values
    values *= transform.scale
    return np.asarray(np.clip(values, -CLAMP, CLAMP, out=values))


@helper
def _transform_directions(
    values: Array, start: int, transform: Transform, first: int, scratch: Array, out: Query
) -> tuple[float, float]:
    """Fill DOUBLES directions of `out`. Returns their squared radius and largest magnitude."""
    (steps, channels), stride = out.values.shape, transform.rotation.shape[1]
    count, zero = channels - first, zeros(scratch, DOUBLES)
    low, high, peak = splat(CLAMP, zero), splat(-CLAMP, zero), zero
    for step in range(steps):
        at, run = start + step * channels, zero
        if stride:
            for channel in range(channels):
                weights = load(transform.rotation, channel * stride + first, DOUBLES)
                value = peek(values, at + channel) - peek(transform.center, channel)
                run = multiply_add(weights, value, run)
        else:
            run = load_first(values, at + first, count, DOUBLES)
            run -= load_first(transform.center, first, count, DOUBLES)
        run *= transform.scale
        peak, run = maximum(absolute(run), peak), minimum(maximum(run, -CLAMP), CLAMP)
        low, high = minimum(run, low), maximum(run, high)
        store(scratch, step * DOUBLES, run)
    middle = convert((low + high) * 0.5, np.float32)
    store_first(out.middles, first, count, middle)
    for step in range(steps):
        run = load(scratch, step * DOUBLES, DOUBLES) - convert(middle, np.float64)
        rounded = convert(run, np.float32)
        store_first(out.values, step * channels + first, count, rounded)
        leading = out.leading.shape[1]
        store_first(out.leading, step * leading + first, leading - first, rounded)
    radii = (high - low) * 0.5 + peak * 2.0**-22  # covers rounding a middle, and the rotation
    return total(radii * radii), largest(peak)


@allocating
def transform_query(queries: Prepared, at: int, transform: Transform) -> Query:
    steps, channels = length_of(queries, at), queries.channels
    values = np.empty((steps, channels), np.float32)
    leading = np.empty((steps, transform.leading), np.float32)
    out = Query(values, leading, np.empty(channels, np.float32), 0.0, False)
    scratch, squares, peak = np.empty(steps * DOUBLES), 0.0, 0.0
    for first in range(0, channels, DOUBLES):
        part = _transform_directions(
            queries.values, queries.offsets[at], transform, first, scratch, out
        )
        squares, peak = squares + part[0], max(peak, part[1])
    return Query(values, leading, out.middles, np.sqrt(squares), peak < CLAMP / 10)


@inlined
def coding_error(query: Query, cells: int, scale: float) -> tuple[float, float]:
    """A distance d from the codes stands for a true one within `(d ± margin) · factor**±1`.

    A code errs by at most 1 / (2 · LARGEST_CODE) of the item's half range in that direction, on
    each of a path's `cells`. Every step of an item is paired with one of the query's, so the norm
    of its half ranges is at most the query's plus their distance. `factor` covers that last part.
    """
    spread, factor = float32_error(cells, len(query.middles))
    coding = np.sqrt(cells) / (2 * LARGEST_CODE)
    return (spread + coding) * (query.radius + 1e-12 + _UNDERFLOW * scale), factor / (1 - coding)
