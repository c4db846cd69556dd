"""WSSVD, the weighted-sum SVD with which Yang and Shahabi (2004) compare Eros."""

from dataclasses import dataclass

import numpy as np

from mtsindex.index.sketch import write_index
from mtsindex.inputs.options import true_or_false
from mtsindex.kernels.packed import Array
from mtsindex.kernels.spectra import Spectra
from mtsindex.kernels.wssvd import search_wssvd, wssvd_pairs
from mtsindex.measures.base import Measure, cache_key
from mtsindex.measures.sketched import SketchedMatcher, SketchScanner, sketch_kind
from mtsindex.measures.source import Append, Corpus, Members
from mtsindex.measures.spectral import AxesMatcher


@dataclass(frozen=True, repr=False)
class WSSVD(Measure):
    """1 − min(θ_A, θ_B), from 0 to 2, where θ_A = Σ λᵢ·⟨aᵢ, bᵢ⟩ / Σ λᵢ with A's eigenvalues.

    The eigenpairs are those of AᵀA, or of the covariance if `centered` (the paper's WSSVD_COV).
    An axis's first entry of about the largest magnitude is positive. This is our definition, from
    the paper's summary of the measure. It ignores time order and needs two or more channels.
    """

    centered: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("centered", true_or_false("centered", self.centered))

    def bind(self, corpus: Corpus) -> "WssvdMatcher":
        matcher = WssvdMatcher(self, corpus, self.centered)
        matcher.refuse_one_channel()
        return matcher


def _first_axes(spectra: Spectra, rows: Array) -> Array:
    """Zeros at rank 0."""
    firsts, axes = spectra.offsets[rows], np.zeros((len(rows), spectra.channels))
    has_one = spectra.offsets[rows + 1] > firsts
    axes[has_one] = spectra.vectors.reshape(-1, spectra.channels)[firsts[has_one]]
    return axes


class WssvdMatcher(SketchedMatcher[Spectra], AxesMatcher):
    def distances(self, left: Spectra, i: Array, right: Spectra, j: Array) -> Array:
        return wssvd_pairs(left, i, right, j)

    def pair_seconds(self, left_steps: int, right_steps: int) -> float:
        return 2e-8 + 2e-10 * self.channels * min(self.channels, left_steps, right_steps)

    def open(self, members: Members, threads: int) -> SketchScanner[Spectra]:
        source = members.source
        spectra = self.spectra(source, threads)
        kind = sketch_kind("first-axis" if self._centered else "first-moment")
        key = cache_key(kind, self.preparation)

        def build(append: Append) -> None:
            items = source.series.items
            write_index(lambda rows: _first_axes(spectra, rows), items, threads, append)

        return SketchScanner(
            members,
            key,
            source.derived(key, build),
            lambda queries: _first_axes(queries, np.arange(len(queries.offsets) - 1)),
            lambda probe, *rest: search_wssvd(probe, spectra, *rest),
            2e-9 + 2e-10 * self.channels,
        )
