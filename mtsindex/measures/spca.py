"""S_PCA, the similarity factor of Krzanowski (1979), as Yang and Shahabi (2004) use it."""

from dataclasses import dataclass
from numbers import Real

from mtsindex.errors import InputError, InputTypeError
from mtsindex.kernels.packed import Array
from mtsindex.kernels.spca import component_counts, search_spca, spca_pairs
from mtsindex.kernels.spectra import Spectra
from mtsindex.measures.base import Measure, Progress, Scanner, cache_key
from mtsindex.measures.recent import recall
from mtsindex.measures.source import Corpus, Members
from mtsindex.measures.spectral import AxesMatcher


@dataclass(frozen=True, repr=False)
class SPCA(Measure):
    """Compares the subspaces of two series' first k principal axes: 1 − ‖LMᵀ‖² / k, from 0 to 1.

    k is the fewest components that hold the share `variance` of each series' variance. It ignores
    time order, shift and overall scale, and needs two or more channels.
    """

    variance: float = 0.95

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.variance, Real) or isinstance(self.variance, bool):
            raise InputTypeError(f"variance must be a number such as 0.95, not {self.variance!r}.")
        if not 0 < self.variance <= 1:
            raise InputError(
                f"variance must be above 0 and at most 1, not {self.variance}. For 95%, give 0.95."
            )
        self._set("variance", float(self.variance))

    def bind(self, corpus: Corpus) -> "SpcaMatcher":
        return SpcaMatcher(self, corpus)


class SpcaMatcher(AxesMatcher):
    stages = ("axes",)

    def __init__(self, measure: SPCA, corpus: Corpus) -> None:
        super().__init__(measure, corpus)
        self.refuse_one_channel()
        self._variance = measure.variance

    def distances(self, left: Spectra, i: Array, right: Spectra, j: Array) -> Array:
        return spca_pairs(left, i, right, j, self._variance)

    def pair_seconds(self, left_steps: int, right_steps: int) -> float:
        count = min(self.channels, left_steps, right_steps) * self._variance**16 / 2 + 1
        return 2e-8 + (2e-9 + 1e-10 * self.channels) * count**2

    def open(self, members: Members, threads: int) -> "SpcaScanner":
        spectra = self.spectra(members.source, threads)
        key = cache_key("spca", self.preparation), self._variance
        sizes = recall(members.source.memo, key, lambda: component_counts(spectra, self._variance))
        return SpcaScanner(spectra, sizes, members.rows(), self._variance)


class SpcaScanner(Scanner[Spectra]):
    """Each pair has its own k, so S_PCA is no metric and has no tree."""

    divisible = True

    def __init__(self, spectra: Spectra, sizes: Array, rows: Array, variance: float) -> None:
        self._spectra, self._sizes, self._rows, self._variance = spectra, sizes, rows, variance
        size = float(sizes.mean())
        self._seconds = 2e-5 + len(rows) * (1e-8 + 2e-11 * spectra.channels * size * (size + 16))

    def seconds(self, longest_query: int) -> float:
        return self._seconds

    def scan(self, queries: Spectra, progress: Progress, share: tuple[int, int]) -> Array:
        best, k, counts, _ = progress
        first, stop = (len(self._rows) * turn // share[1] for turn in (share[0], share[0] + 1))
        items = self._spectra, self._sizes, self._rows[first:stop]
        return search_spca(*items, self._variance, queries, best, k, counts)
