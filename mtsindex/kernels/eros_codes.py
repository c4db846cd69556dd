"""Eigenvectors in 8 bits, laid out so that one vector operation covers a block of 16 items.

An entry x is stored as round(127·x), and a null component as zeros. Channels go in pairs, because
processors multiply and add neighbouring 16-bit lanes in one instruction. A *stage* is the
components that are read together: one, or several if the channels are few.
"""

from typing import NamedTuple

import numpy as np

from mtsindex.kernels.instructions import prefetch
from mtsindex.kernels.jit import inlined, kernel
from mtsindex.kernels.packed import Array
from mtsindex.kernels.simd import WIDTH, peek
from mtsindex.kernels.spectra import Spectra
from mtsindex.kernels.vptree import Tree

CODE_UNIT = 127


class ErosIndex(NamedTuple):
    tree: Tree  # on D_min over the leading components, under the weights `roots ** 2`
    roots: Array  # float64
    codes: Array  # (stage, block, component, pair, item, 2) int8
    boxes: Array  # (leaf, component, pair, low | high, block, 2) int8: the range of the codes
    leaf_boxes: Array  # likewise for WIDTH leaves at a time


@inlined
def fill_point(spectra: Spectra, row: int, roots: Array, point: Array) -> None:
    """Write √wₖ·aₖ side by side. Once folded, such points lie at most D_min apart."""
    channels, first = spectra.channels, spectra.offsets[row]
    point[:] = 0
    for component in range(min(len(roots), spectra.offsets[row + 1] - first)):
        part = point[component * channels :]
        for channel in range(min(channels, len(part))):
            entry = peek(spectra.vectors, (first + component) * channels + channel)
            part[channel] = roots[component] * entry


@kernel
def fill_points(spectra: Spectra, rows: Array, roots: Array, points: Array) -> None:
    for at in range(len(rows)):
        fill_point(spectra, rows[at], roots, points[at])


@kernel
def fill_codes(spectra: Spectra, order: Array, first_block: int, stop: int, codes: Array) -> None:
    """Encode some blocks of `order` into zeroed `codes`. Spare lanes repeat the last item."""
    channels, last, staged = spectra.channels, len(order) - 1, codes.shape[2]
    for position in range(first_block * WIDTH, stop * WIDTH):
        row, later = order[min(position, last)], order[min(position + 2, last)]
        first, lane = spectra.offsets[row], position % WIDTH
        for component in range(min(len(codes) * staged, spectra.offsets[row + 1] - first)):
            for ahead in range(0, channels, WIDTH):
                prefetch(spectra.vectors, (spectra.offsets[later] + component) * channels + ahead)
            block = codes[component // staged, position // WIDTH, component % staged]
            for channel in range(channels):
                entry = peek(spectra.vectors, (first + component) * channels + channel)
                block[channel >> 1, lane, channel & 1] = np.rint(entry * CODE_UNIT)


@kernel
def fill_boxes(codes: Array, leaves: Array, boxes: Array, leaf_boxes: Array) -> None:
    for leaf in range(len(boxes)):
        for component in range(boxes.shape[1]):
            stage, within = divmod(component, codes.shape[2])
            for channel in range(2 * codes.shape[3]):
                pair, half, leaf_low, leaf_high = channel >> 1, channel & 1, CODE_UNIT, -CODE_UNIT
                box = boxes[leaf, component, pair]
                for slot in range(leaves[leaf + 1] - leaves[leaf]):
                    entries = codes[stage, leaves[leaf] + slot, within, pair]
                    low, high = CODE_UNIT, -CODE_UNIT
                    for lane in range(WIDTH):
                        low, high = min(low, entries[lane, half]), max(high, entries[lane, half])
                    box[0, slot, half], box[1, slot, half] = low, high
                    leaf_low, leaf_high = min(leaf_low, low), max(leaf_high, high)
                box = leaf_boxes[leaf // WIDTH, component, pair]
                box[0, leaf % WIDTH, half], box[1, leaf % WIDTH, half] = leaf_low, leaf_high
