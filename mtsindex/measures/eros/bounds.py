"""Lower bounds on D_Eros from the 8-bit codes of index.py, for the search kernels.

Rounding moves a coded eigenvector by at most √channels / 254. D_min and D_Eros obey the triangle
inequality and the weights sum to 1, so that is also the most by which a coded distance errs.

The loops run over a list of blocks and avoid branches, so that many loads are in flight at once.
"""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.measures.eros.index import CODE_UNIT
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, inlined
from mtsindex.runtime.instructions import load_pair, pair_products, prefetch
from mtsindex.runtime.simd import (
    WIDTH,
    absolute,
    bits,
    convert,
    load,
    maximum,
    minimum,
    multiply_add,
    peek,
    store,
    zeros,
)

PAIR_SIZE = 2 * WIDTH  # bytes that one pair of channels takes in a block
_FINER = 128  # the query is rounded this many times more finely than the codes
QUERY_UNIT = CODE_UNIT * _FINER
_NEGLIGIBLE = 0.05  # of the limit: components that can add less would hardly prune more
_MOST_LIMIT = 0.3  # caps that limit: a far query's distances differ little, so small terms prune
AHEAD = 16  # blocks between the one that is prefetched and the one that is read


class CodedQuery(NamedTuple):
    entries: Array  # (component, channel) int16, for the components that items have codes for
    norms: Array  # each component's squared norm; 0 if it is null
    weights: Array  # float32
    tail_weights: Array  # the total weight of the components after each one


class Blocks(NamedTuple):
    """A list of the blocks that may still hold an answer."""

    numbers: Array
    lanes: Array  # for each block, a mask of the items that may be answers
    squares: Array  # (place, item): the squared bound so far


def tail_sums(weights: Array) -> Array:
    """The total weight of the components after each one."""
    return np.append(weights[:0:-1].cumsum()[::-1], 0)


def new_coded_query(codes: Array, weights: Array) -> CodedQuery:
    components = len(codes) * codes.shape[2]
    table = np.zeros((3, max(len(weights), components)), np.float32)
    table[1:, : len(weights)] = weights, tail_sums(weights)
    return CodedQuery(np.zeros((components, 2 * codes.shape[3]), np.int16), *table)


@helper
def encode(axes: Array, channels: int, entries: Array, norms: Array) -> None:
    """Fill a `CodedQuery` from a query's flat eigenvectors."""
    for component in range(len(entries)):
        squares, first = 0, component * channels
        for channel in range(channels):
            entry = peek(axes, first + channel) if first < len(axes) else np.float32(0)
            code = int(np.rint(entry * np.float64(QUERY_UNIT)))
            entries[component, np.uint64(channel)] = code
            squares += code * code
        norms[component] = squares / QUERY_UNIT**2


@inlined
def coded_limit(threshold: float, channels: int) -> Any:
    """The square of the largest coded distance that may belong to an answer."""
    reach = threshold + np.sqrt(channels) * (0.5 / CODE_UNIT + 0.5 / QUERY_UNIT)
    return np.float32(reach * reach * (1 + 1e-3) + 1e-5)


@inlined
def box_bounds(boxes: Array, number: int, query: CodedQuery, limit: float) -> Any:
    """For each of the 16 `boxes[number]`, a bound on the squared D_Eros of its coded items."""
    pairs, start, squares = boxes.shape[2], number * boxes.strides[0], zeros(query.weights, WIDTH)
    for component in range(boxes.shape[1]):
        if component and peek(query.norms, component) == 0:  # a flat query needs the first
            break
        apart = opposed = convert(zeros(query.entries, WIDTH), np.int32)
        for at in range(component * pairs, (component + 1) * pairs):
            entry = load_pair(query.entries, 2 * at, WIDTH)
            low = convert(load(boxes, start + 2 * at * PAIR_SIZE, PAIR_SIZE), np.int16) * _FINER
            high = (
                convert(load(boxes, start + (2 * at + 1) * PAIR_SIZE, PAIR_SIZE), np.int16) * _FINER
            )
            gap = minimum(maximum(entry, low), high) - entry
            apart += pair_products(gap, gap)
            gap = minimum(maximum(0 - entry, low), high) + entry
            opposed += pair_products(gap, gap)
        share = peek(query.weights, component) * np.float32(1 / QUERY_UNIT**2)
        squares = multiply_add(convert(minimum(apart, opposed), np.float32), share, squares)
        if pairs > 4 and not bits(squares <= limit):  # with few pairs, the branch costs more
            break
    return squares


@inlined
def _component_gaps(
    codes: Array, start: int, later: int, query: CodedQuery, component: int, d_min: bool
) -> Any:
    """One component's squared distance, for the block whose codes begin at `start`.

    Meanwhile those of the block at `later` are fetched. A component that just one side lacks
    counts 1, where D_Eros counts 2, so this stays a lower bound.
    """
    pairs = codes.shape[3]
    products = norms = convert(zeros(query.entries, WIDTH), np.int32)
    for pair in range(pairs):
        prefetch(codes, later + pair * PAIR_SIZE + PAIR_SIZE - 1)
        entry = load_pair(query.entries, 2 * (component * pairs + pair), WIDTH)
        code = convert(load(codes, start + pair * PAIR_SIZE, PAIR_SIZE), np.int16)
        if d_min:
            entry, code = absolute(entry), absolute(code)
        products += pair_products(entry, code)
        norms += pair_products(code, code)
    own = multiply_add(convert(norms, np.float32), 1 / CODE_UNIT**2, peek(query.norms, component))
    cross = convert(absolute(products), np.float32)
    return multiply_add(cross, -2 / (CODE_UNIT * QUERY_UNIT), own)


@inlined
def filter_blocks(
    codes: Array, query: CodedQuery, limit: float, blocks: Blocks, count: int, d_min: bool
) -> int:
    """Sum squared D_min or D_Eros a component at a time, dropping blocks with no item in `limit`.

    Returns how many blocks are left at the front of the list.
    """
    (stages, all_blocks, staged, pairs), (numbers, lanes, squares) = codes.shape[:4], blocks
    size = staged * pairs * PAIR_SIZE
    for stage in range(stages):
        base, kept = stage * all_blocks, 0
        for place in range(count):
            ahead = place + min(AHEAD, count)  # past the end, it goes on into the next stage
            later = (
                peek(numbers, ahead) if ahead < count else all_blocks + peek(numbers, ahead - count)
            )
            later = (base + later) * size
            prefetch(codes, later)
            start = (base + peek(numbers, place)) * size
            summed = load(squares, place * WIDTH, WIDTH) if stage else zeros(squares, WIDTH)
            for component in range(stage * staged, (stage + 1) * staged):
                gaps = _component_gaps(codes, start, later, query, component, d_min)
                summed = multiply_add(gaps, peek(query.weights, component), summed)
                start, later = start + pairs * PAIR_SIZE, later + pairs * PAIR_SIZE
            store(squares, place * WIDTH, summed)
        for place in range(count):  # apart, so that no load above waits on these stores' addresses
            number, summed = peek(numbers, place), load(squares, place * WIDTH, WIDTH)
            passing = peek(lanes, place) & bits(summed <= limit)
            store(squares, kept * WIDTH, summed)
            numbers[np.uint64(kept)], lanes[np.uint64(kept)] = number, passing
            kept += passing != 0
        count = kept
        unread = peek(query.tail_weights, (stage + 1) * staged - 1)
        if not count or 2 * unread < _NEGLIGIBLE * min(limit, _MOST_LIMIT):
            break
    return count
