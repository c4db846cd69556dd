"""What `find` and `monitor` share: the distances of a run of windows, and which of them match.

A window past the limit can beat none within it, so it is simply left out. The limit may fall
along the way: whatever is within the last one has met all its betters.
"""

from typing import Any, NamedTuple

import numpy as np

from mtsindex.kernels.packed import Array, Packed
from mtsindex.kernels.prepare import AS_GIVEN, prepare
from mtsindex.kernels.sliding import FRESH, NO_WINDOW, mark_beaten, spans, window_kinds, within
from mtsindex.measures.base import Matcher
from mtsindex.measures.sliding import Probe

_CALL_SECONDS = 0.25  # the most that one block should take if nothing is pruned
_WORTH_A_THREAD_SECONDS = 2e-4
_READ_SECONDS = 4e-9  # for one value
_ABANDONED_AT = 0.25  # the share of its work after which a typical distance passes the limit
_BLOCK_STEPS, _BLOCK_VALUES = 2**16, 2**18
_REFINED_VALUES = 2**17  # prepared at a time
_BATCH = 16  # windows that cost the float64 kernel no more than one


class Tape(NamedTuple):
    """Some series end to end: `rows[i]` has the positions `edges[i]` to `edges[i + 1]`.

    No window crosses an edge, so those of two series are too far apart to overlap.
    """

    series: Packed
    rows: Array
    edges: Array

    def locate(self, positions: Array) -> tuple[Array, Array]:
        """Each position's row, and its step in that row."""
        at = self.edges.searchsorted(positions, "right") - 1
        return self.rows[at], positions - self.edges[at]

    def cut(self, first: int, stop: int) -> tuple[Packed, Array]:
        low, high = self.edges.searchsorted((first + 1, stop)).tolist()
        begins, ends = self.edges[low - 1 : high], self.edges[low : high + 1]
        firsts, stops = np.maximum(first - begins, 0), np.minimum(ends, stop) - begins
        return spans(self.series, self.rows[low - 1 : high], firsts, stops)


class Block:
    """The steps of a tape from `first` to before `stop`, read once for any number of patterns."""

    def __init__(self, matcher: Matcher[Any], tape: Tape, first: int, stop: int) -> None:
        selection = matcher.preparation_for(tape.series)._replace(length=0, normalize=AS_GIVEN)
        self.tape, self.first = tape, first
        self.prepared = prepare(*tape.cut(first, stop), selection)
        self._kinds: dict[tuple[int, int], tuple[Array, int]] = {}

    def kinds(self, steps: int, first: int) -> tuple[Array, int]:
        """The kinds of the windows of this length from position `first` on, and their number."""
        if (steps, first) not in self._kinds:
            kinds, windows = window_kinds(self.prepared, steps)
            if skipped := first - self.first:
                windows -= int(np.count_nonzero(kinds[:skipped]))
                kinds[:skipped], kinds[skipped] = NO_WINDOW, min(kinds[skipped], FRESH)
            self._kinds[steps, first] = kinds, windows
        return self._kinds[steps, first]


class Windows(NamedTuple):
    starts: Array  # rising positions
    distances: Array


NO_WINDOWS = Windows(np.empty(0, np.int64), np.empty(0))


class Pending(NamedTuple):
    """The windows within the limit that a window yet to come may overlap by more than half."""

    starts: Array = np.empty(0, np.int64)
    distances: Array = np.empty(0)
    beaten: Array = np.empty(0, bool)


def block_size(probe: Probe) -> int:
    """How many windows to score at a time, so that memory is bounded and Ctrl-C lands soon."""
    fitting = max(min(_BLOCK_STEPS, _BLOCK_VALUES // probe.matcher.channels), 2 * probe.steps)
    return min(fitting, max(int(_CALL_SECONDS / probe.seconds()), _BATCH))


def worth_threads(probe: Probe, windows: int, counts: Array) -> bool:
    """Whether this many windows outweigh a hand-over, if they are pruned as in `counts` so far."""
    unpruned = counts[-1] / counts[0] if counts[0] else 1
    each = _READ_SECONDS * probe.matcher.channels + unpruned * probe.seconds() * _ABANDONED_AT
    return bool(windows * each > _WORTH_A_THREAD_SECONDS)


def score(probe: Probe, block: Block, first: int, limit: float) -> tuple[Windows, list[int]]:
    """The block's windows within `limit` that start at `first` or later, at exact distances.

    Also counts the windows, and those that passed each of the probe's stages.
    """
    matcher, steps, tape = probe.matcher, probe.steps, block.tape
    kinds, windows = block.kinds(steps, first)
    starts, passed = probe.sift(block.prepared, kinds, limit)
    counts = [windows, *passed]
    if not len(starts):
        return NO_WINDOWS, counts
    distances = np.empty(len(starts))
    largest = max(steps, matcher.preparation.length, matcher.channels) * matcher.channels
    size = _BATCH * max(_REFINED_VALUES // largest // _BATCH, 1)
    for at in range(0, len(starts), size):
        rows, firsts = tape.locate(block.first + starts[at : at + size])
        features = matcher.describe(*spans(tape.series, rows, firsts, firsts + steps))
        pairs = np.zeros(len(rows), np.int64), np.arange(len(rows))
        distances[at : at + size] = matcher.distances(probe.features, pairs[0], features, pairs[1])
    starts, distances = within(starts, distances, kinds, limit)
    return Windows(block.first + starts, distances), counts


def settle(pending: Pending, new: Windows, reach: int, frontier: float) -> tuple[Windows, Pending]:
    """The matches that are final once all windows before `frontier` are scored, and the rest."""
    if not len(new.starts) and not len(pending.starts):
        return new, pending
    starts = np.concatenate([pending.starts, new.starts])
    distances = np.concatenate([pending.distances, new.distances])
    beaten = np.concatenate([pending.beaten, np.zeros(len(new.starts), bool)])
    mark_beaten(starts, distances, reach, beaten)
    final = int(starts.searchsorted(frontier - reach))
    won = np.flatnonzero(~beaten[:final])
    rest = Pending(starts[final:].copy(), distances[final:].copy(), beaten[final:].copy())
    return Windows(starts[won], distances[won]), rest
