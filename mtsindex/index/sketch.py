"""Builds the index that sketch_search.py walks, for the measures of measures/sketch_scan.py.

A *sketch* is a vector's leading principal components. Projecting on any orthonormal basis only
shrinks distances, so the sample that the basis is fitted on affects speed alone.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from mtsindex.index.sketch_search import SketchIndex
from mtsindex.index.vptree import Tree, blocks_for, build_tree
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import inlined, kernel
from mtsindex.runtime.instructions import load_first
from mtsindex.runtime.simd import WIDTH, multiply_add, total, zeros

LAYOUT_VERSION = 1  # part of a cached index's name
_MOST_COORDINATES = 256  # of a sketch; more prune better, and take longer to read
_TREE_COORDINATES = 32  # the leading ones, which the tree and the boxes cover
_SAMPLE_ITEMS = 1024  # at most, to fit the basis on
_SAMPLE_VALUES = 2**20  # long vectors get a smaller sample, of about this size
_POWER_STEPS = 3  # of orthogonal iteration
_VALUES_A_CALL = 2**18  # of the vectors that one task holds at a time

Vectors: TypeAlias = Callable[[Array], Array]  # from rows to their float64 (row, entry) vectors


class Basis(NamedTuple):
    center: Array
    directions: Array  # (entry, coordinate): orthonormal columns, then zeros

    def sketches(self, vectors: Array) -> Array:
        points: Array = (vectors - self.center) @ self.directions
        return points.astype(np.float32)


def sample_rows(items: int, most: int) -> Array:
    """Drawn at random, since an even stride would miss classes that were added in turn."""
    return np.sort(np.random.default_rng(0).choice(items, min(items, most), replace=False))


def main_directions(sample: Array, count: int) -> Array:
    """Orthonormal rows, roughly those along which the sample's rows are the longest, in order.

    This is orthogonal iteration. LAPACK's SVD waits on its threads so often that it takes tens
    of times longer on a busy machine.
    """
    directions = np.random.default_rng(0).normal(size=(count, sample.shape[1]))
    sample = sample / (np.linalg.norm(sample) or 1.0)
    for _ in range(_POWER_STEPS):
        # The shift keeps the directions that the sample lacks.
        directions = directions @ sample.T @ sample + 1e-12 * directions
        orthonormalize(directions)
    return directions


def _fit(vectors: Vectors, items: int) -> Basis:
    size = vectors(np.arange(1)).shape[1]
    most = int(np.clip(_SAMPLE_VALUES // size, _MOST_COORDINATES, _SAMPLE_ITEMS))
    sample = vectors(sample_rows(items, most))
    center = np.median(sample, axis=0)
    directions = main_directions(sample - center, min(_MOST_COORDINATES, *sample.shape))
    padded = np.pad(directions, ((0, -len(directions) % WIDTH), (0, 0)))
    return Basis(center, np.ascontiguousarray(padded.T))


def _boxes(blocks: Array, leaves: Array) -> Array:
    extremes = np.stack([blocks.min(axis=1), blocks.max(axis=1)], axis=2)
    leaf_blocks = np.minimum(leaves[:-1, None] + np.arange(WIDTH), len(blocks) - 1)
    return np.ascontiguousarray(extremes[leaf_blocks].transpose(0, 2, 3, 1))


def write_index(
    vectors: Vectors, items: int, threads: int, append: Callable[[str, Array], None]
) -> None:
    """Hand the index's arrays to `append`. Only the tree's coordinates are held all at once."""
    basis = _fit(vectors, items)
    leading = Basis(basis.center, basis.directions[:, :_TREE_COORDINATES].copy())
    step = blocks_for(_VALUES_A_CALL // len(basis.center) + 1) * WIDTH

    def runs(rows: Array) -> list[Array]:
        return np.split(rows, range(step, len(rows), step))

    def lanes(rows: Array) -> Array:
        blocks = basis.sketches(vectors(rows)).reshape(len(rows) // WIDTH, WIDTH, -1)
        return np.ascontiguousarray(blocks.transpose(0, 2, 1))

    tasks = runs(np.arange(items))
    points = np.concatenate(parallel.run(lambda r: leading.sketches(vectors(r)), tasks, threads))
    tree = build_tree(points)
    order = np.pad(tree.order.astype(np.int64), (0, -items % WIDTH), "edge")
    append("boxes", _boxes(points[order].reshape(-1, WIDTH, points.shape[1]), tree.leaves))
    for piece in parallel.stream(lanes, runs(order), threads):
        append("lanes", piece)
    for name, array in (basis._asdict() | tree._asdict()).items():
        append(name, array)


def from_arrays(arrays: Mapping[str, Array]) -> tuple[Basis, SketchIndex]:
    tree = Tree(*(arrays[name] for name in Tree._fields))
    basis = Basis(*(arrays[name] for name in Basis._fields))
    return basis, SketchIndex(tree, arrays["boxes"], arrays["lanes"])


@inlined
def _dot(left: Array, right: Array) -> float:
    products = zeros(left, WIDTH)
    for at in range(0, len(left), WIDTH):
        run = load_first(left, at, len(left) - at, WIDTH)
        products = multiply_add(run, load_first(right, at, len(left) - at, WIDTH), products)
    return total(products)  # type: ignore[no-any-return]


@inlined
def _project_out(rows: Array, at: int) -> float:
    """Subtract a row's projections on the earlier rows. Returns the squared length left."""
    row = rows[at]
    for earlier in range(at):
        other = rows[earlier]
        share = _dot(row, other)
        for entry in range(len(row)):
            row[entry] -= share * other[entry]
    return _dot(row, row)


@kernel
def orthonormalize(rows: Array) -> None:
    """Gram-Schmidt, in place. A row that depends on the earlier ones becomes zeros.

    A row that shrinks much has lost digits, and is projected again: twice is enough (Kahan).
    """
    for at in range(len(rows)):
        row, scale = rows[at], 0.0
        before = _dot(row, row)
        for _ in range(2):
            after = _project_out(rows, at)
            if after > before / 4:
                scale = 1 / np.sqrt(after)
                break
            before = after
        for entry in range(len(row)):
            row[entry] *= scale
