"""The answer when a database is compared with itself."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from mtsindex.extras import optional
from mtsindex.measures.base import Measure
from mtsindex.runtime.arrays import Array, offsets_of

_SHOWN = 10


class Pairs:
    """Pair n is the ids `first[n]` and `second[n]`, at `distances[n]`.

    Pairs are ordered by (first, distance, second). If `directed`, `second` is among the k nearest
    to `first`. Otherwise each pair stands once, with the smaller id first. `ids` has all the items
    that were compared, sorted. `measure` has its weights and length fixed.
    """

    def __init__(
        self,
        ids: Array,
        rows: Array,
        columns: Array,
        distances: Array,
        measure: Measure,
        directed: bool,
    ) -> None:
        self.ids, self.distances, self.measure, self.directed = ids, distances, measure, directed
        self.first, self.second = ids[rows], ids[columns]
        self._rows, self._columns = rows, columns

    def __len__(self) -> int:
        return len(self.distances)

    def __iter__(self) -> Iterator[tuple[int | str, int | str, float]]:
        for at in range(len(self)):
            yield self.first.item(at), self.second.item(at), self.distances.item(at)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Pairs)
            and (self.measure, self.directed) == (other.measure, other.directed)
            and all(
                np.array_equal(getattr(self, name), getattr(other, name))
                for name in ("ids", "first", "second", "distances")
            )
        )

    def to_pandas(self) -> Any:
        """A frame with the columns first, second and distance."""
        columns = {"first": self.first, "second": self.second, "distance": self.distances}
        return optional("pandas", "io").DataFrame(columns)

    def to_sparse(self) -> Any:
        """The distances as a SciPy CSR array, whose row and column i stand for `ids[i]`.

        It has the form that scikit-learn expects with metric="precomputed": a missing entry means
        "far", zeros are stored, and each row starts with its own diagonal zero and then rises.
        It is symmetric unless `directed`.
        """
        from scipy.sparse import csr_array

        count = len(self.ids)
        own, given = np.arange(count), (self._rows, self._columns, self.distances)
        mirrored = [] if self.directed else [(self._columns, self._rows, self.distances)]
        parts = zip((own, own, np.zeros(count)), *mirrored, given, strict=True)
        rows, columns, distances = map(np.concatenate, parts)
        order = np.lexsort((distances, rows))  # stable, so ties stay in the order of their ids
        starts = offsets_of(np.bincount(rows, minlength=count))
        # Some of scikit-learn's compiled code takes only 32-bit indices.
        index = np.int32 if len(order) < 2**31 else np.int64
        arrays = distances[order], columns[order].astype(index), starts.astype(index)
        return csr_array(arrays, shape=(count, count))

    def __repr__(self) -> str:
        lines = [f"{len(self)} pairs of {len(self.ids)} items under {type(self.measure).__name__}"]
        lines += [f"  {far:<12.6g} {a!r}  {b!r}" for a, b, far in islice(self, _SHOWN)]
        return "\n".join(lines + ["  ..."] * (len(self) > _SHOWN))
