"""What the steps of an Eros search share: a segment, and a batch of queries."""

from typing import Any, NamedTuple

from mtsindex.measures.eros.bounds import CodedQuery, coded_limit
from mtsindex.measures.eros.index import ErosIndex
from mtsindex.measures.topk import THRESHOLD
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.compiler import inlined
from mtsindex.series.eigenpairs import Eigenpairs

AUTO, TREE, SCAN = range(3)


class SegmentInputs(NamedTuple):
    structure: ErosIndex
    items: Eigenpairs
    alive: Array  # a 16-bit mask for each block
    weights: Array

    def plain(self) -> tuple[Any, ...]:
        """As `search_eros` takes it."""
        return self.structure.tree[:], self.structure[1:], self.items[:], self.alive, self.weights


class QueryBatch(NamedTuple):
    queries: Eigenpairs
    coded: CodedQuery  # of all the queries
    method: int
    topk: Array
    k: int
    counts: Array  # (query, visited | refined)


@inlined
def coded_query(batch: QueryBatch, at: int) -> CodedQuery:
    entries, norms, weights, rest = batch.coded
    return CodedQuery(entries[at], norms[at], weights, rest)


@inlined
def limit_of(batch: QueryBatch, at: int) -> Any:
    return coded_limit(batch.topk[at, THRESHOLD], batch.queries.channels)
