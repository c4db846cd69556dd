"""The inputs that search.py, leaves.py and leaf_batch.py share: a segment, and the queries."""

from typing import Any, NamedTuple

from mtsindex.measures.eros.bounds import CodedQuery, coded_limit
from mtsindex.measures.eros.index import ErosIndex
from mtsindex.measures.topk import THRESHOLD
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import inlined
from mtsindex.series.eigenpairs import Eigenpairs

AUTO, TREE, SCAN = range(3)


class ErosSegment(NamedTuple):
    eros_index: ErosIndex
    items: Eigenpairs
    alive: Array  # for each block, a 16-bit mask of its live rows
    weights: Array

    def plain(self) -> tuple[Any, ...]:
        """As plain tuples, which Numba recognises faster, for `search_eros`."""
        return self.eros_index.tree[:], self.eros_index[1:], self.items[:], self.alive, self.weights


class QueryBatch(NamedTuple):
    queries: Eigenpairs
    coded: CodedQuery  # of all the queries
    method: int
    topk: Array
    k: int
    counts: Array  # (query, stage): the items past the tree, and past D_min, which AUTO skips


@inlined
def coded_query(batch: QueryBatch, at: int) -> CodedQuery:
    entries, norms, weights, tail_weights = batch.coded
    return CodedQuery(entries[at], norms[at], weights, tail_weights)


@inlined
def limit_of(batch: QueryBatch, at: int) -> Any:
    return coded_limit(batch.topk[at, THRESHOLD], batch.queries.channels)
