"""Scans all the codes for several queries at once, for those that search.py gave up on.

A query that is far from every item must read most of the codes, and alone it waits for memory.
Here four queries share each load, and all of them read the same blocks while the CPU's cache holds
those.

The bound is Σ wₖ·(2 − 2·|⟨aₖ, bₖ⟩|), which needs no norms. Rounding moves each entry of bₖ by at
most 1/254, and so the product by at most ‖aₖ‖₁ / 254. That margin does not shrink with the
distance, so it suits only far queries.
"""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.measures.eros.arrays import Items, Leaves
from mtsindex.measures.eros.bounds import PAIR_SIZE, QUERY_UNIT, CodedQuery, encode
from mtsindex.measures.eros.candidates import add_candidates, bound_candidates, make_exact
from mtsindex.measures.eros.distance import span_of
from mtsindex.measures.eros.index import CODE_UNIT
from mtsindex.measures.topk import CANDIDATE, THRESHOLD, has_too_many, with_room
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import helper, inlined, kernel
from mtsindex.runtime.instructions import load_pair, pair_products
from mtsindex.runtime.simd import (
    WIDTH,
    absolute,
    bits,
    convert,
    load,
    multiply_add,
    peek,
    store,
    zeros,
)

TOGETHER = 4  # queries; more would not fit AVX2's registers
_CACHE_BYTES = 400_000  # of codes at a time, which should fit in one core's cache
_LEAST_FAR = 0.6  # below this squared threshold, the margin lets too many items through
_ROUNDING = 1e-5  # for each component, of float32 sums and of the eigenvectors' norms


class _Group(NamedTuple):
    """For each of TOGETHER queries: its squared threshold, a block's bounds, and its candidates."""

    limits: Array
    squares: Array
    heaps: Array
    sizes: Array


def far_limit(weights: Array) -> float:
    """The squared threshold above which this scan is quicker than search.py.

    It costs about as much as a third of the components do there. Among a block of unrelated items,
    those add at least about 1.5 times their weight.
    """
    return max(1.5 * float(weights[: -(-len(weights) // 3)].sum()), _LEAST_FAR)


@helper
def _start(entries: Array, norms: Array, weights: Array, channels: int) -> float:
    """The bound before any product is subtracted. Components that the query lacks add nothing."""
    square = 0.0
    for component in range(len(entries)):
        spread = 0
        for channel in range(channels):
            spread += abs(entries[component, channel])
        error = spread * (0.5 / CODE_UNIT / QUERY_UNIT) + np.sqrt(channels) * (0.5 / QUERY_UNIT)
        square += (norms[component] > 0) * weights[component] * (2 - 2 * error) - _ROUNDING
    return square


@inlined
def _bound_block(
    codes: Array, block: int, entries: Array, weights: Array, starts: Array, out: Array
) -> None:
    """Put the block's bounds for TOGETHER queries in `out`."""
    (stages, blocks, staged, pairs), size = codes.shape[:4], entries.shape[1] * entries.shape[2]
    zero = zeros(starts, WIDTH)
    a, b, c, d = zero + starts[0], zero + starts[1], zero + starts[2], zero + starts[3]
    for stage in range(stages):
        at = (stage * blocks + block) * staged * pairs * PAIR_SIZE
        for component in range(stage * staged, (stage + 1) * staged):
            p = q = r = s = convert(zeros(entries, WIDTH), np.int32)
            for entry in range(2 * component * pairs, 2 * (component + 1) * pairs, 2):
                code = convert(load(codes, at, PAIR_SIZE), np.int16)
                p += pair_products(load_pair(entries, entry, WIDTH), code)
                q += pair_products(load_pair(entries, entry + size, WIDTH), code)
                r += pair_products(load_pair(entries, entry + 2 * size, WIDTH), code)
                s += pair_products(load_pair(entries, entry + 3 * size, WIDTH), code)
                at += PAIR_SIZE
            share = peek(weights, component) * np.float32(-2 / (CODE_UNIT * QUERY_UNIT))
            a = multiply_add(convert(absolute(p), np.float32), share, a)
            b = multiply_add(convert(absolute(q), np.float32), share, b)
            c = multiply_add(convert(absolute(r), np.float32), share, c)
            d = multiply_add(convert(absolute(s), np.float32), share, d)
    store(out, 0, a)
    store(out, WIDTH, b)
    store(out, 2 * WIDTH, c)
    store(out, 3 * WIDTH, d)


@helper
def _list_candidates(
    codes: Array, alive: Array, blocks: range, coded: CodedQuery, starts: Array, group: _Group
) -> None:
    """Fill the group's heaps. Here `coded.entries` has a query axis in front."""
    limits, squares, heaps, sizes = group
    for block in blocks:
        if not peek(alive, block):
            continue
        _bound_block(codes, block, coded.entries, coded.weights, starts, squares)
        for at in range(TOGETHER):
            lanes = peek(alive, block) & bits(load(squares, at * WIDTH, WIDTH) <= limits[at])
            if lanes:
                sizes[at] = add_candidates(heaps[at], sizes[at], squares, at * WIDTH, block, lanes)


@kernel
def scan_densely(segment: Any, coded: Any, batch: Any, chosen: Array) -> Array:
    """CANDIDATE entries with exact distances for the `chosen` queries. See `search_eros`."""
    (_, codes, _, alive), items = Leaves(*segment[1]), Items(*segment[2])
    (vectors, offsets, topks, k, _), (one, norms, weights, tail_weights) = batch, coded
    entries = np.zeros((len(chosen) + TOGETHER, len(one), one.shape[1]), np.int16)
    starts = np.full(len(entries), np.nan, np.float32)  # spare queries find nothing
    for place, at in enumerate(chosen):
        query = vectors[span_of(offsets, items.channels, at)]
        encode(query, items.channels, entries[place], norms)
        starts[place] = _start(entries[place], norms, weights, items.channels)
    step = max(_CACHE_BYTES // (len(codes) * codes.strides[1]), 1)
    heaps, sizes = np.empty((TOGETHER, step * WIDTH), np.int64), np.zeros(TOGETHER, np.int64)
    squares, limits = np.empty(TOGETHER * WIDTH, np.float32), np.zeros(TOGETHER, np.float32)
    group, found, used = _Group(limits, squares, heaps, sizes), np.empty(0, CANDIDATE), 0
    for first in range(0, codes.shape[1], step):
        blocks = range(first, min(first + step, codes.shape[1]))
        for place in range(0, len(chosen), TOGETHER):
            these = chosen[place : place + TOGETHER]
            for member, at in enumerate(these):
                limits[member], sizes[member] = topks[at, THRESHOLD] ** 2, 0
            together = CodedQuery(entries[place:], norms, weights, tail_weights)
            _list_candidates(codes, alive, blocks, together, starts[place:], group)
            for member, at in enumerate(these):
                query, size = vectors[span_of(offsets, items.channels, at)], sizes[member]
                found = with_room(found, used, size)
                _, used = bound_candidates(
                    items, query, at, topks[at], k, heaps[member], size, False, found, used
                )
            if has_too_many(used, topks, k):
                return found[:used]
    return found[: make_exact(items, vectors, offsets, topks, found, 0, used)]
