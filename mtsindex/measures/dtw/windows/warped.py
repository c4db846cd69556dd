"""The join of DTW (see ../../joins.py), and of Euclidean distance where diagonals.py cannot serve.

Every window is prepared whole. A row then meets the columns as a query meets items: piece means
against envelopes, both ways, LB_Keogh, and the recurrence. All is in float64 and sums squared
differences, so the bounds are tight even on the smallest distances.
"""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.measures.dtw.batch import warp
from mtsindex.measures.dtw.bounds import envelope_gap, lb_keogh
from mtsindex.measures.dtw.cells import BandCells, fill_envelope, intervals
from mtsindex.measures.dtw.recurrence import Lanes, new_lanes
from mtsindex.measures.joins import Block, Join, Wanted
from mtsindex.measures.windows import spans
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, inlined, kernel
from mtsindex.runtime.instructions import lowest_bit
from mtsindex.runtime.memoize import cached_property
from mtsindex.runtime.parallel import CALL_SECONDS
from mtsindex.runtime.simd import WIDTH, bits, load, multiply_add, peek, zeros
from mtsindex.series.packed import pack_one
from mtsindex.series.prepare import Preparation, prepare

_PIECES = 16  # of each channel
_MEAN, _LOWER, _UPPER = range(3)  # a piece's own mean, and those of the envelope's sides
_CHECK_EVERY = 4  # pieces between two tests of the limit
_BLOCK_VALUES = 2**20  # prepared at a time
_LEAST_SECONDS = 2e-7  # for a pair that no bound rules out, however short
_SLACK, _UNDERFLOW = 1e-8, 1e-280  # more than a sum of squares can err, as a share and at all


class _Windows(NamedTuple):
    values: Array  # flat (window, step, channel), prepared
    positions: Array
    pieces: Array  # (window // WIDTH, _MEAN | _LOWER | _UPPER, piece and channel, window % WIDTH)


class _Query(NamedTuple):
    """One row."""

    values: Array  # (step, channel)
    lower: Array  # its envelope, flat
    upper: Array
    pieces: Array  # (_MEAN | _LOWER | _UPPER, piece and channel)
    piece: int  # steps in a piece; any left over at the end are in none
    band: BandCells
    enough: float  # a square under this ends its search


class WarpedJoin(Join):
    shares_work = False

    def __init__(
        self, steps: int, channels: int, preparation: Preparation, band: BandCells, seconds: float
    ) -> None:
        """`preparation` only resamples and normalises. `seconds` is for one whole distance."""
        self._steps, self._preparation, self._band = steps, preparation, band
        self._shape = (preparation.length or steps, channels)
        self._piece = -(-self._shape[0] // _PIECES)
        self.columns = max(min(_BLOCK_VALUES // (self._shape[0] * channels), 4096), WIDTH)
        pairs = CALL_SECONDS / max(seconds, _LEAST_SECONDS)
        self.rows = max(min(int(pairs / self.columns), self.columns), 1)

    @cached_property
    def _cells(self) -> tuple[BandCells, Array, Array]:
        return self._band, *intervals(self._band, self._shape[0], self._shape[0])

    def prepare(self, columns: Block) -> _Windows:
        values, windows = self._prepared(columns)
        pieces = _column_pieces(windows, self._cells, self._piece)
        return _Windows(values, columns.first + columns.starts, pieces)

    def bounds(self, rows: Block, columns: Any, wanted: Wanted) -> tuple[Array, Array]:
        ceilings, floor, later = wanted
        queries, positions = self._prepared(rows)[1], rows.first + rows.starts
        # Each row overlaps the columns from the first of these to before the second.
        overlapped = columns.positions.searchsorted(
            positions[:, None] + [1 - self._steps, self._steps]
        )
        overlapped[:, 0] *= not later
        limits = np.square(ceilings.clip(max=1e150)) * (1 + 4 * _SLACK) + 4 * _UNDERFLOW
        limits[ceilings > 1e150] = np.inf
        enough = min(floor, 1e150) ** 2 * (1 - 4 * _SLACK) - 4 * _UNDERFLOW
        squares = _join(queries, columns, overlapped, self._cells, self._piece, limits, enough)
        lows = np.minimum(squares, limits).clip(max=1e300) * (1 - _SLACK) - _UNDERFLOW
        lows[squares < enough] = 0
        return np.sqrt(lows.clip(0)), np.sqrt(squares * (1 + _SLACK) + _UNDERFLOW)

    def _prepared(self, block: Block) -> tuple[Array, Array]:
        """The windows as flat values that `warp` may read past, and as (window, step, channel)."""
        starts = block.starts
        windows = spans(pack_one(block.values), np.zeros_like(starts), starts, starts + self._steps)
        values, offsets, _ = prepare(*windows, self._preparation)
        return values, values[: offsets[-1]].reshape(-1, *self._shape)


@helper
def _fill_pieces(window: Array, lower: Array, upper: Array, piece: int, out: Array) -> None:
    """The envelope's means are widened by what a mean of such values can lose to rounding."""
    channels = window.shape[1]
    for at in range(out.shape[1]):
        own = low = high = size = 0.0
        first = at // channels * piece * channels + at % channels
        for place in range(first, first + piece * channels, channels):
            least, most = peek(lower, place), peek(upper, place)
            own, low, high = own + peek(window, place), low + least, high + most
            size += abs(least) + abs(most)
        out[_MEAN, at], slack = own / piece, 2.0**-50 * size
        out[_LOWER, at], out[_UPPER, at] = low / piece - slack, high / piece + slack


@kernel
def _column_pieces(windows: Array, cells: tuple[BandCells, Array, Array], piece: int) -> Array:
    count, length, channels = windows.shape
    lower, upper = np.empty(length * channels), np.empty(length * channels)
    own = np.empty((3, length // piece * channels))
    pieces = np.zeros((-(-count // WIDTH), 3, own.shape[1], WIDTH))
    for at in range(count):
        fill_envelope(windows[at], cells[1], cells[2], lower, upper)
        _fill_pieces(windows[at], lower, upper, piece, own)
        for kind in range(3):
            for place in range(own.shape[1]):
                pieces[at // WIDTH, kind, place, at % WIDTH] = own[kind, place]
    return pieces


@inlined
def _by_pieces(query: _Query, pieces: Array, group: int, limit: float, backwards: bool) -> int:
    """The group's columns that may be within `limit`, as bits; `backwards`, by their envelopes."""
    squares, own, count = zeros(pieces, WIDTH), query.pieces, query.pieces.shape[1]
    for piece in range(count):
        at = (3 * group * count + piece) * WIDTH
        if backwards:
            lower = load(pieces, at + _LOWER * count * WIDTH, WIDTH)
            upper = load(pieces, at + _UPPER * count * WIDTH, WIDTH)
            gap = envelope_gap(peek(own, piece), lower, upper)
        else:
            low, high = peek(own, _LOWER * count + piece), peek(own, _UPPER * count + piece)
            gap = envelope_gap(load(pieces, at, WIDTH), low, high)
        squares = multiply_add(gap, gap, squares)
        if piece % _CHECK_EVERY == _CHECK_EVERY - 1 and not bits(squares * query.piece <= limit):
            break
    return bits(squares * query.piece <= limit)  # type: ignore[no-any-return]


@helper
def _nearest(
    query: _Query, columns: _Windows, overlapped: Array, lanes: Lanes, limit: float, begin: int
) -> tuple[float, int]:
    """The least square, or infinity if it is past `limit`, and the group of columns that has it.

    Groups are taken from `begin` on, since a row's nearest is often beside that of the row before.
    """
    size, groups, values = query.values.size, len(columns.pieces), columns.values
    best, best_group, queued, lower, upper = np.inf, begin, 0, query.lower, query.upper
    for turn in range(groups + 1):
        group, alive = begin + turn - groups * (begin + turn >= groups), 0
        inside = overlapped[0] <= group * WIDTH and (group + 1) * WIDTH <= overlapped[1]
        if turn < groups and not inside:
            alive = _by_pieces(query, columns.pieces, group, limit, False)
        if alive:
            alive &= _by_pieces(query, columns.pieces, group, limit, True)
        while alive or (turn == groups and queued):
            if alive:
                column, alive = group * WIDTH + lowest_bit(alive), alive & (alive - 1)
                if overlapped[0] <= column < overlapped[1] or column >= len(columns.positions):
                    continue
                lanes.starts[queued], lanes.lengths[queued] = column * size, len(query.values)
                lanes.bounds[queued] = lb_keogh(values, column * size, size, lower, upper, limit)
                queued += lanes.bounds[queued] <= limit
            if queued == len(lanes.starts) or turn == groups:
                warp(values, lanes, queued, query.values, query.band, lower, upper, limit, 0)
                for lane in range(queued):
                    if lanes.squares[lane] <= min(best, limit):
                        best, best_group = lanes.squares[lane], lanes.starts[lane] // size // WIDTH
                limit, queued = min(limit, best * (1 + _SLACK) + _UNDERFLOW), 0
                if best < query.enough:
                    return best, best_group
    return best, best_group


@kernel
def _join(
    queries: Array,
    columns: _Windows,
    overlapped: Array,
    cells: tuple[BandCells, Array, Array],
    piece: int,
    limits: Array,
    enough: float,
) -> Array:
    """Each row's least square, or infinity if that is past its limit."""
    (count, length, channels), (band, first, last) = queries.shape, cells
    lanes = new_lanes(columns.values, channels, length, length)
    lower, upper = np.empty(length * channels), np.empty(length * channels)
    pieces, squares = np.empty((3, columns.pieces.shape[2])), np.empty(count)
    begin = 0
    for row in range(count):
        query = _Query(queries[row], lower, upper, pieces, piece, band, enough)
        fill_envelope(query.values, first, last, lower, upper)
        _fill_pieces(query.values, lower, upper, piece, pieces)
        squares[row], begin = _nearest(query, columns, overlapped[row], lanes, limits[row], begin)
    return squares
