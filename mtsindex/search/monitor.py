"""Watch a stream for stored patterns.

A match is final once every window that overlaps it by more than half has been seen. Until a
pattern could have a final match, its windows wait, so that tiny chunks share the cost of a call.
Patterns that are nearly due join those that are, so that they share one reading of the steps.
"""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from mtsindex.errors import InputError
from mtsindex.inputs import Layout, as_series
from mtsindex.inputs.frames import is_column, is_frame
from mtsindex.inputs.reals import as_array
from mtsindex.kernels import workers
from mtsindex.kernels.packed import Array, offsets_of, pack_one
from mtsindex.kernels.sliding import outdone
from mtsindex.measures.base import Measure
from mtsindex.measures.sliding import Probe
from mtsindex.search.hits import Hits
from mtsindex.search.matches import Matches, stats_of
from mtsindex.search.queries import in_either_layout
from mtsindex.search.windows import (
    NO_WINDOWS,
    Block,
    Pending,
    Tape,
    Windows,
    block_size,
    score,
    settle,
    worth_threads,
)

_EVENT = np.dtype(
    [(name, np.int64) for name in ("due", "start", "pattern", "stop")] + [("distance", np.float64)]
)
_NO_EVENTS = np.empty(0, _EVENT)
_ONLY_ROW = np.zeros(1, np.int64)
_CHUNK = "the chunk"


def _as_chunk(chunk: Any, layout: Layout | None) -> tuple[Array, Layout]:
    return as_series(chunk, layout, what=_CHUNK)


def _is_row(column: Any, layout: Layout) -> bool:
    """Whether this is a row of a pandas frame, whose index holds the channels' names."""
    return len(column) == layout.channels and set(getattr(column, "index", ())) == set(
        layout.names or [None]
    )


class _Track(NamedTuple):
    """How far one pattern has got."""

    scored: int  # the start of its next window
    pending: Pending

    def wake(self, probe: Probe) -> int:
        """The first position at which the pattern could have a final match."""
        starts, _, beaten = self.pending
        hopeful = starts[~beaten] if len(starts) else starts
        return int(hopeful[0] if len(hopeful) else self.scored) + probe.steps + probe.reach


class _State(NamedTuple):
    """Never changed in place, so that a push which fails or is interrupted leaves no trace."""

    position: int
    recent: Array  # the last steps of the stream
    tracks: tuple[_Track, ...]
    wake: Array  # for each pattern, the first position at which it could have a final match
    rivals: Array  # events that wait for their rivals, or that may still beat one
    counts: Array


class Monitor:
    """Finds the stored items in one stream. Get one from `Database.monitor`.

    It keeps the patterns as they were then, and outlives the database. Feed it from one thread at
    a time. A match is reported at most `delay` steps after its last step. The matches, their order
    and the step that releases each do not depend on how the stream is cut into chunks.
    """

    def __init__(
        self,
        probes: Sequence[Probe],
        items: Hits,
        measure: Measure,
        threshold: float,
        compete: bool,
        threads: int,
    ) -> None:
        self.measure, self.threshold = measure, threshold
        self._probes, self._compete, self._threads = probes, compete, threads
        self._ids, self._labels, self._metadata = items.ids, items.labels, items.metadata
        longest = max(probes, key=lambda probe: probe.steps)
        self._memory = longest.steps + longest.reach
        shortest = min(probe.steps for probe in probes)
        self.delay = self._memory - shortest // 2 - 1 if compete else longest.reach
        self._nearly = shortest // 8
        self._piece = min(map(block_size, probes))
        start = _Track(0, Pending())
        self._state = self._blank = _State(
            0,
            np.empty((0, longest.matcher.channels)),
            (start,) * len(probes),
            np.array([start.wake(probe) for probe in probes]),
            _NO_EVENTS,
            np.zeros(1 + len(longest.stages), np.int64),
        )

    @property
    def position(self) -> int:
        """How many steps of this stream have been pushed."""
        return self._state.position

    def push(self, chunk: Any) -> Matches:
        """Take the next steps, as (time, channel) or as one step, and return what is now final.

        `starts` and `stops` count steps of the stream. A chunk that is refused changes nothing.
        """
        values, state, events = self._checked(chunk), self._state, [_NO_EVENTS]
        for first in range(0, len(values), self._piece):
            state, final = self._advance(state, values[first : first + self._piece], False)
            events.append(final)
        matches = self._matches(events[-1] if len(events) < 3 else np.concatenate(events), state)
        self._state = state
        return matches

    def flush(self) -> Matches:
        """End the stream and return the remaining matches. The next push starts a new one at 0."""
        state, final = self._advance(self._state, self._blank.recent, True)
        matches = self._matches(final, state)
        self._state = self._blank
        return matches

    def __repr__(self) -> str:
        return f"Monitor({len(self._probes)} patterns, at step {self.position}, delay {self.delay})"

    def _checked(self, chunk: Any) -> Array:
        """The chunk's values, of the chosen channels alone if the measure leaves some out."""
        matcher = self._probes[0].matcher
        if is_column(chunk) and _is_row(chunk, matcher.layout):
            chunk = chunk.to_frame().T
        if not (is_frame(chunk) or is_column(chunk)):
            chunk = as_array([chunk] if isinstance(chunk, Real) else chunk, _CHUNK)
            # With several channels 1-D is always one step, or its meaning would follow its length.
            if chunk.ndim == 1 and len(chunk) and matcher.layout.channels > 1:
                chunk = chunk[None]
        if not len(chunk):
            return self._blank.recent
        values, _ = in_either_layout(_as_chunk, chunk, matcher.layout, self.measure)
        if len(values) < len(chunk):  # a stream has no padding
            raise InputError(f"{_CHUNK} has NaN at row {len(values)}. Fill or remove the gap.")
        wider = values.shape[1] > matcher.channels
        return values[:, matcher.preparation.channels] if wider else values

    def _advance(self, state: _State, values: Array, ending: bool) -> tuple[_State, Array]:
        recent, position = np.concatenate([state.recent, values]), state.position + len(values)
        tracks, wake, counts, events = state.tracks, state.wake, state.counts, _NO_EVENTS
        if position and (ending or wake.min() <= position):
            awake = np.flatnonzero(ending | (wake <= position + self._nearly)).tolist()
            followed = self._follow(awake, state, recent, position, ending)
            changed, wake, found = list(tracks), wake.copy(), []
            for at, (track, won, _) in zip(awake, followed, strict=True):
                changed[at], wake[at] = track, track.wake(self._probes[at])
                if len(won.starts):
                    found.append(self._events(at, won))
            counts = counts + np.sum([passed for _, _, passed in followed], axis=0)
            tracks, events = tuple(changed), np.concatenate(found) if found else events
        rivals = state.rivals
        if self._compete and (len(events) or len(rivals)):
            now = math.inf if ending else position
            events, rivals = self._contest(np.concatenate([rivals, events]), state.position, now)
        if len(events) > 1:
            events = events[np.lexsort((events["pattern"], events["start"], events["due"]))]
        return _State(
            position, recent[-self._memory :].copy(), tracks, wake, rivals, counts
        ), events

    def _follow(
        self, awake: list[int], state: _State, recent: Array, position: int, ending: bool
    ) -> list[tuple[_Track, Windows, list[int]]]:
        """For each of `awake`: its track at `position`, its final matches, and its counts."""
        edges = offsets_of([len(recent)]) + (position - len(recent))
        tape = Tape(pack_one(np.ascontiguousarray(recent)), _ONLY_ROW, edges)
        first = min(position - 1, *(state.tracks[at].scored for at in awake))
        block = Block(self._probes[0].matcher, tape, first, position)

        def follow(at: int) -> tuple[_Track, Windows, list[int]]:
            probe, (scored, pending) = self._probes[at], state.tracks[at]
            stop = max(position - probe.steps + 1, scored)
            if stop > scored:
                windows, passed = score(probe, block, scored, self.threshold)
            else:
                windows, passed = NO_WINDOWS, self._blank.counts.tolist()
            won, pending = settle(pending, windows, probe.reach, math.inf if ending else stop)
            return _Track(stop, pending), won, passed

        typical = self._probes[awake[0]]
        windows = position - typical.steps + 1 - state.tracks[awake[0]].scored
        threads = self._threads if worth_threads(typical, windows, state.counts) else 1
        return workers.run(follow, awake, threads)

    def _events(self, pattern: int, won: Windows) -> Array:
        probe, events = self._probes[pattern], np.empty(len(won.starts), _EVENT)
        events["pattern"], events["start"], events["distance"] = pattern, *won
        events["stop"] = won.starts + probe.steps
        events["due"] = events["stop"] + (self.delay if self._compete else probe.reach)
        return events

    def _contest(self, events: Array, before: int, now: float) -> tuple[Array, Array]:
        """The unbeaten events that fell due after `before`, and those to remember."""
        events = events[np.lexsort((events["pattern"], events["start"]))]
        lost = outdone(*(events[name].copy() for name in ("start", "stop", "distance")))
        due = events["due"]
        return events[~lost & (before < due) & (due <= now)], events[due + self._memory > now]

    def _matches(self, events: Array, state: _State) -> Matches:
        patterns = events["pattern"]
        return Matches(
            self._ids[patterns],
            events["start"].copy(),
            events["stop"].copy(),
            events["distance"].copy(),
            self._labels[patterns],
            [dict(self._metadata[at]) for at in patterns.tolist()],
            self.measure,
            stats_of(self._probes[0].stages, state.counts),
        )
