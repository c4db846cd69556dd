"""The nearest items under DTW with a 10% band, from the general-purpose libraries."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from dtaidistance.subsequence.subsequencesearch import subsequence_search

from benchmarks.answers import K, Neighbours, nearest
from benchmarks.peers.dtw_matrices import (
    band_radius,
    dtaidistance_matrix,
    libraries,
    without_single_channel,
)
from benchmarks.timing import Peer

TRIAL_ITEMS = 2_000
FIRST_BLOCK, LARGEST_BLOCK = 32, 2_048


class Group(NamedTuple):
    """Items whose lengths give one radius: the libraries take only one radius a call."""

    ids: np.ndarray
    series: np.ndarray | list[np.ndarray]  # float64
    radius: int


def searches(items) -> list[Peer]:
    return [*library_searches(items), abandoning_blocks(items)]


def library_searches(items) -> list[Peer]:
    """dtaidistance's own search, and a scan with each of the others."""
    groups, part = _groups(items), items[:TRIAL_ITEMS]
    trial_groups = _groups(part)
    peers = [_subsequence_search(groups)]
    for name, matrix in libraries(items).items():
        trial = Peer(name, partial(_scan, matrix, trial_groups), len(items) / len(part))
        peers.append(Peer(name, partial(_scan, matrix, groups), trial=trial))
    return peers


def abandoning_blocks(items) -> Peer:
    """A search of our own making around dtaidistance's C matrix routine.

    Each block abandons at the k-th best distance so far, as `subsequence_search` does, but with
    no Python call for each item. No library offers this, yet it often beats all that they offer.
    """
    blocks = []
    size = FIRST_BLOCK
    for group in _groups(items):
        start = 0
        while start < len(group.ids):
            # The routine takes one collection, so each block keeps its first place for the query.
            series = [without_single_channel(s) for s in group.series[start : start + size]]
            series.insert(0, series[0])
            series = np.array(series) if isinstance(items, np.ndarray) else series
            blocks.append(Group(group.ids[start : start + size], series, group.radius))
            start, size = start + size, min(2 * size, LARGEST_BLOCK)

    def search_block(query: np.ndarray, block: Group, radius: int, limit: float) -> Neighbours:
        block.series[0] = without_single_channel(query)
        first_row = ((0, 1), (1, len(block.series)))
        row = dtaidistance_matrix(
            block.series, radius, block=first_row, compact=True, max_dist=limit
        )
        return Neighbours(block.ids, np.asarray(row))

    return Peer("dtaidistance in blocks, our driver", partial(_search, search_block, blocks))


def _groups(items) -> list[Group]:
    if isinstance(items, np.ndarray):
        return [Group(np.arange(len(items)), items.astype(np.float64), band_radius(items.shape[1]))]
    radii = np.array([band_radius(len(item)) for item in items])
    members = {int(radius): np.flatnonzero(radii == radius) for radius in np.unique(radii)}
    return [
        Group(ids, [items[i].astype(np.float64) for i in ids], radius)
        for radius, ids in members.items()
    ]


def _search(search_group: Callable, groups: list[Group], query: np.ndarray) -> Neighbours:
    """Merge the candidates of each group, and tell the next group the distance to beat."""
    query = query.astype(np.float64)
    best = Neighbours(np.empty(0, int), np.empty(0))
    for group in groups:
        limit = best.distances[-1] if len(best.ids) == K else np.inf
        found = search_group(query, group, max(group.radius, band_radius(len(query))), limit)
        best = nearest(np.append(best.distances, found.distances), np.append(best.ids, found.ids))
    return best


def _scan(matrix: Callable, groups: list[Group], query: np.ndarray) -> Neighbours:
    def scan_group(query: np.ndarray, group: Group, radius: int, _limit: float) -> Neighbours:
        return Neighbours(group.ids, matrix(query[None], group.series, radius)[0])

    return _search(scan_group, groups, query)


def _subsequence_search(groups: list[Group]) -> Peer:
    def search_group(query: np.ndarray, group: Group, radius: int, limit: float) -> Neighbours:
        matches = subsequence_search(
            without_single_channel(query),
            group.series,
            dists_options={"window": radius + 1, "use_pruning": False},
            use_lb=query.shape[1] == 1,  # it has LB_Keogh for one channel only
            max_dist=limit,
            use_c=True,
        ).align(K)
        return Neighbours(group.ids[[at for _, at in matches]], np.array([d for d, _ in matches]))

    listed = [g._replace(series=[without_single_channel(s) for s in g.series]) for g in groups]
    return Peer("dtaidistance subsequence_search", partial(_search, search_group, listed))
