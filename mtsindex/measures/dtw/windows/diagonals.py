"""The join of Euclidean distance (see ../../joins.py), at a cost that does not grow with length.

The covariance of two windows follows from that of the two before them (Zimmerman et al., 2019):
cov(i, j) = cov(i - 1, j - 1) + df(i) · dg(j) + dg(i) · df(j). A run of rows (see runs.py) meets
a run of columns in each lane of a vector, and only the first row and column take whole
products. A pair's *score* is (‖row‖² − d²) / 2, so the nearest column has the highest.

It works in float64: on a signal that repeats with little noise, float32 could not tell pairs apart.
"""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.measures.dtw.windows.runs import DF, DG, FIRST, GAIN, OFFSET, TERMS, Runs, runs_of
from mtsindex.measures.joins import Block, Join, Wanted
from mtsindex.runtime.alignment import aligned
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, inlined, kernel
from mtsindex.runtime.simd import (
    DOUBLES,
    largest,
    load,
    maximum,
    multiply_add,
    peek,
    register_width,
    select,
    splat,
    store,
    width_of,
    zeros,
)
from mtsindex.series.prepare import AS_GIVEN

_ROWS = 4  # that share each load of a column; more would not fit the registers
_SPARE = 8  # columns past the last that `_first_row` may read and write
_COLUMN_RUN, _ROW_RUN = 512, 2048  # windows; all lanes' runs of columns then fit the L2 cache
_UNDERFLOW = 1e-280  # more than a sum of squares can lose to it
_LOOSEST = 0.1  # a larger tolerance proves nothing


class _Lanes(NamedTuple):
    """A run of columns for each lane. Each array's last axis is the lane."""

    values: Array  # (channel, step), less the run's first value
    terms: Array  # (channel, term, column)
    halves: Array  # (column,), negated
    positions: Array  # of each run's first window
    columns: int  # in the longest run


class _Work(NamedTuple):
    values: Array  # (channel, step) of a run of rows, less its first value
    covariances: Array  # (channel, column, lane) of the last row that was done
    scores: Array  # (column, row, lane), summed over the channels so far
    best: Array  # each row's highest score
    steps: int
    level: bool  # whether the windows' means count
    sign: float  # -1 if columns before a row count too, and else 1


class DiagonalJoin(Join):
    shares_work = True

    def __init__(self, steps: int, channels: int, normalize: int) -> None:
        self._steps, self._normalize = steps, normalize
        self._run = max(_COLUMN_RUN, min(steps, 8 * _COLUMN_RUN))
        self.columns = DOUBLES * self._run  # without AVX-512, they take two `_Lanes`
        # At worst each run is one window, and each pair a whole product.
        self.rows = max(min(2**21 // (steps * channels), 4 * _ROW_RUN), 64)

    def prepare(self, columns: Block) -> tuple[list[_Lanes], float]:
        longest = min(-(-len(columns.values) // DOUBLES), self._run)
        runs = runs_of(columns, self._steps, self._normalize, longest)
        extents = runs.extents[np.argsort(-runs.extents[:, 1], kind="stable")]
        lanes = []
        while len(extents):
            lanes.append(_Lanes(*_gather(columns, runs, extents, self._steps)))
            extents = extents[len(lanes[-1].positions) :]
        return lanes, runs.tolerance

    def bounds(self, rows: Block, columns: Any, wanted: Wanted) -> tuple[Array, Array]:
        runs = runs_of(rows, self._steps, self._normalize, _ROW_RUN)
        tolerance = max(runs.tolerance, columns[1])
        if not tolerance < _LOOSEST:
            return np.zeros(len(rows.starts)), np.full(len(rows.starts), np.inf)
        best, level = np.full(len(runs.halves), -np.inf), self._normalize == AS_GIVEN
        for lanes in columns[0]:
            _join(rows, runs, lanes, self._steps, level, wanted.later, best)
        # The error is a share of ‖row‖² + ‖column‖² + d², and ‖column‖ ≤ ‖row‖ + d.
        halves = runs.halves[rows.starts]
        squares, slack = 2 * (halves - best[rows.starts]), 6 * tolerance * halves + _UNDERFLOW
        lows = (np.minimum(squares, 1e300) - slack) / (1 + 3 * tolerance)
        return np.sqrt(lows.clip(0)), np.sqrt((squares + slack) / (1 - 3 * tolerance))


@kernel
def _gather(
    block: Block, runs: Runs, extents: Array, steps: int
) -> tuple[Array, Array, Array, Array, int]:
    """The fields of `_Lanes`, for as many runs as there are lanes. The first is the longest."""
    channels, count, source = block.values.shape[1], extents[0, 1], block.values
    span, like, width = count + steps + _SPARE, runs.halves, register_width(source, 1)
    values = aligned(channels * span * width, like)
    terms, halves = aligned(channels * TERMS * count * width, like), aligned(count * width, like)
    values[:], terms[:], halves[:] = 0.0, 0.0, -np.inf
    positions = np.full(width, float(block.first))
    for lane in range(min(len(extents), width)):
        first, windows = extents[lane, 0], extents[lane, 1]
        positions[lane] += first
        for column in range(windows):
            halves[column * width + lane] = -runs.halves[first + column]
        for channel in range(channels):
            for step in range(windows + steps - 1):
                value = source[first + step, channel] - source[first, channel]
                values[(channel * span + step) * width + lane] = value
            for term in range(TERMS):
                at = (channel * TERMS + term) * count * width + lane
                for column in range(windows):
                    terms[at + column * width] = runs.terms[channel, first + column, term]
    return values.reshape(channels, -1), terms.reshape(channels, -1), halves, positions, count


@inlined
def _first_row(row: Array, mean: float, lanes: Array, count: int, steps: int, out: Array) -> None:
    """Write the row's covariance with each column but the first, one place early."""
    width, pair = register_width(out, 1), register_width(out, 2)
    for first in range(0, count * width, 4 * pair):  # two columns in a vector
        a = b = c = d = zeros(out, pair)
        for step in range(steps):
            value, at = peek(row, step) - mean, first + (1 + step) * width
            a = multiply_add(load(lanes, at, pair), value, a)
            b = multiply_add(load(lanes, at + pair, pair), value, b)
            c = multiply_add(load(lanes, at + 2 * pair, pair), value, c)
            d = multiply_add(load(lanes, at + 3 * pair, pair), value, d)
        for place in range(first, first + 4 * pair, pair):
            store(out, place, a)
            a, b, c = b, c, d


@inlined
def _first_column(rows: Array, row: int, lanes: Array, means: Any, steps: int) -> Any:
    """The covariances of four rows with each lane's first column."""
    width = register_width(rows, 1)
    a = b = c = d = zeros(rows, width)
    for step in range(steps):
        value, at = load(lanes, step * width, width) - means, row + step
        a, b = multiply_add(value, peek(rows, at), a), multiply_add(value, peek(rows, at + 1), b)
        c = multiply_add(value, peek(rows, at + 2), c)
        d = multiply_add(value, peek(rows, at + 3), d)
    return a, b, c, d


@inlined
def _terms(terms: Array, row: int) -> Any:
    at = row * TERMS
    own = peek(terms, at + DF), peek(terms, at + DG), peek(terms, at + GAIN)
    return own[0], own[1], own[2], peek(terms, at + FIRST), peek(terms, at + OFFSET)


@inlined
def _cell(before: Any, row: Any, column: Any, score: Any, weight: float) -> Any:
    """A pair's covariance in one channel, and its score so far. `weight` is that of the means."""
    covariance = multiply_add(column[DG], row[DF], multiply_add(column[DF], row[DG], before))
    score = multiply_add(covariance * row[GAIN], column[GAIN], score)
    if weight:
        gap = (column[FIRST] - row[FIRST]) + (column[OFFSET] - row[OFFSET])
        score = multiply_add(gap * weight, gap, score)
    return covariance, score


@inlined
def _unless_overlapping(score: Any, gap: Any, work: _Work) -> Any:
    return select(maximum(gap * work.sign, gap) < work.steps, -np.inf, score)


@inlined
def _sweep(
    runs: Runs,
    first: int,
    row: int,
    lanes: _Lanes,
    channel: int,
    work: _Work,
    gap: Any,
    single: bool,
    near: bool,
) -> None:
    """Take four rows, from `row` of the run at `first`, along the columns in one channel.

    `gap` is from the first row to each lane's first column. `single` promises one channel and no
    level, and only with `near` can a pair overlap. Both are constants, which shorten the loop.
    """
    width = width_of(gap)
    terms, stride = lanes.terms[channel], lanes.columns * width
    covariances, scores, own = work.covariances[channel], work.scores, runs.terms[channel]
    adds, ends = not single and channel > 0, single or channel == len(runs.terms) - 1
    weight = -work.steps / 2 if work.level and not single else 0.0
    rows, values = work.values[channel], lanes.values[channel]
    # A run's first window has an offset from its own first value, so that is its mean here.
    means, start = load(terms, OFFSET * stride, width), first + row
    if not row:
        mean = own[first, OFFSET]
        _first_row(rows, mean, values, lanes.columns, work.steps, covariances)
    a, b, c, d = _first_column(rows, row, values, means, work.steps)
    row_a, row_b = _terms(own, start), _terms(own, start + 1)
    row_c, row_d = _terms(own, start + 2), _terms(own, start + 3)
    best_a = best_b = best_c = best_d = splat(-np.inf, a)
    for at in range(0, stride, width):
        column = (
            load(terms, DF * stride + at, width),
            load(terms, DG * stride + at, width),
            load(terms, GAIN * stride + at, width),
            load(terms, FIRST * stride + at, width),
            load(terms, OFFSET * stride + at, width),
        )
        p = q = r = s = load(lanes.halves, at, width)
        place = _ROWS * at
        if adds:
            p, q = load(scores, place, width), load(scores, place + width, width)
            r = load(scores, place + 2 * width, width)
            s = load(scores, place + 3 * width, width)
        last, s = _cell(d, row_d, column, s, weight)
        d, r = _cell(c, row_c, column, r, weight)
        c, q = _cell(b, row_b, column, q, weight)
        b, p = _cell(a, row_a, column, p, weight)
        a = load(covariances, at, width)
        store(covariances, at, last)
        if not ends:
            store(scores, place, p)
            store(scores, place + width, q)
            store(scores, place + 2 * width, r)
            store(scores, place + 3 * width, s)
            continue
        if near:
            p, q = _unless_overlapping(p, gap, work), _unless_overlapping(q, gap - 1, work)
            r, s = _unless_overlapping(r, gap - 2, work), _unless_overlapping(s, gap - 3, work)
            gap += 1
        best_a, best_b = maximum(p, best_a), maximum(q, best_b)
        best_c, best_d = maximum(r, best_c), maximum(s, best_d)
    for place in range(_ROWS):
        work.best[place] = largest(best_a)
        best_a, best_b, best_c = best_b, best_c, best_d


@helper
def _join_run(rows: Block, runs: Runs, run: int, lanes: _Lanes, work: _Work, best: Array) -> None:
    first, windows, channels = runs.extents[run, 0], runs.extents[run, 1], len(runs.terms)
    for channel in range(channels):
        anchor = rows.values[first, channel]
        for step in range(windows + work.steps - 1):
            work.values[channel, step] = rows.values[first + step, channel] - anchor
    for row in range(0, windows, _ROWS):
        gap = load(lanes.positions, 0, register_width(best, 1)) - (rows.first + first + row)
        all_after = -largest(gap * -1) >= work.steps + _ROWS
        all_before = largest(gap) + lanes.columns <= -work.steps
        if work.sign > 0 and largest(gap) + lanes.columns <= work.steps:
            return
        if channels > 1 or work.level:
            for channel in range(channels):
                _sweep(runs, first, row, lanes, channel, work, gap, False, True)
        elif all_after or all_before:
            _sweep(runs, first, row, lanes, 0, work, gap, True, False)
        else:
            _sweep(runs, first, row, lanes, 0, work, gap, True, True)
        for place in range(min(_ROWS, windows - row)):
            best[first + row + place] = max(best[first + row + place], work.best[place])


@kernel
def _join(
    rows: Block, runs: Runs, lanes: _Lanes, steps: int, level: bool, later: bool, best: Array
) -> None:
    """Raise each row's `best` score. With `later`, by the columns after it alone."""
    channels, size = len(runs.terms), (lanes.columns + _SPARE) * len(lanes.positions)
    work = _Work(
        np.zeros((channels, len(best) + steps + _ROWS)),
        aligned(channels * size, best).reshape(channels, size),
        aligned(_ROWS * size, best),
        np.zeros(_ROWS),
        steps,
        level,
        1.0 if later else -1.0,
    )
    for run in range(len(runs.extents)):
        _join_run(rows, runs, run, lanes, work, best)
