"""Where wrong answers fall among each query's right ones. The order is (distance, position)."""

from typing import NamedTuple

from mtsindex.kernels.jit import kernel
from mtsindex.kernels.packed import Array


class Tally(NamedTuple):
    """The first three are by position. The rest have a row for each query, and then a spare one
    with a radius of −∞, which all other items share."""

    rows: Array
    labels: Array
    groups: Array
    right: Array  # (row, level): the distances of the right answers, infinite if there are no more
    answers: Array  # their positions
    radii: Array  # the distance of the last
    between: Array  # (row, r): the wrong answers that follow r right ones
    nearest: Array  # the first answer so far, right or wrong
    least: Array  # its distance


@kernel
def count_wrong(tally: Tally, queries: Array, others: Array, distances: Array) -> None:
    """Enter each pair as an answer to its query, unless they share a label or a group."""
    rows, labels, groups, right, answers, radii, between, nearest, least = tally
    for pair in range(len(queries)):
        query, other, distance = queries[pair], others[pair], distances[pair]
        row = rows[query]
        if distance > radii[row] or labels[query] == labels[other]:
            continue
        if groups[query] == groups[other]:
            continue
        passed = 0
        for level in range(right.shape[1]):
            passed += right[row, level] < distance
        while passed < right.shape[1] and right[row, passed] == distance:
            if answers[row, passed] > other:
                break
            passed += 1
        between[row, passed] += 1
        if distance < least[row] or (distance == least[row] and other < nearest[row]):
            least[row], nearest[row] = distance, other
