"""Eigenvectors in 8 bits, laid out so that one vector operation covers a block of 16 items.

An entry x is stored as round(127·x), and a null component as zeros. Channels go in pairs, because
processors multiply and add neighbouring 16-bit lanes in one instruction.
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
    codes: Array  # (block, component, pair, item, 2) int8
    boxes: Array  # (leaf, component, pair, low | high, block, 2) int8: the range of |codes|


@inlined
def fill_point(spectra: Spectra, row: int, roots: Array, point: Array) -> None:
    """Write the point whose Euclidean distances are at most D_min: √wₖ·|aₖ| side by side."""
    channels, first = spectra.channels, spectra.offsets[row]
    point[:] = 0
    for component in range(min(len(roots), spectra.offsets[row + 1] - first)):
        part = point[component * channels :]
        for channel in range(min(channels, len(part))):
            entry = peek(spectra.vectors, (first + component) * channels + channel)
            part[channel] = roots[component] * abs(entry)


@kernel
def fill_points(spectra: Spectra, rows: Array, roots: Array, points: Array) -> None:
    for at in range(len(rows)):
        fill_point(spectra, rows[at], roots, points[at])


@kernel
def fill_codes(spectra: Spectra, order: Array, codes: Array) -> None:
    """Encode the items in `order` into zeroed `codes`. Spare lanes repeat the last item."""
    channels, last = spectra.channels, len(order) - 1
    for position in range(len(codes) * WIDTH):
        row, later = order[min(position, last)], order[min(position + 2, last)]
        first, block, lane = spectra.offsets[row], codes[position // WIDTH], position % WIDTH
        for component in range(min(len(block), spectra.offsets[row + 1] - first)):
            for ahead in range(0, channels, WIDTH):
                prefetch(spectra.vectors, (spectra.offsets[later] + component) * channels + ahead)
            for channel in range(channels):
                entry = peek(spectra.vectors, (first + component) * channels + channel)
                block[component, channel >> 1, lane, channel & 1] = np.rint(entry * CODE_UNIT)
