"""Watch a stream for stored patterns.

A match is final once every window that overlaps it by more than half has been seen. Until a
pattern could have a final match, its windows wait, so that tiny chunks share the cost of a call.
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
from mtsindex.search.windows import Pending, Tape, Windows, block_size, score, settle

_EVENT = np.dtype(
    [(name, np.int64) for name in ("due", "start", "pattern", "stop")] + [("distance", np.float64)]
)
_NO_EVENTS = np.empty(0, _EVENT)
_NO_WINDOWS = Windows(np.empty(0, np.int64), np.empty(0))
_ONLY_ROW = np.zeros(1, np.int64)
_WORTH_THREADS = 2**13  # values in a piece of a chunk
_CHUNK = "the chunk"


def _as_chunk(chunk: Any, layout: Layout | None) -> tuple[Array, Layout]:
    return as_series(chunk, layout, what=_CHUNK)


class _Track(NamedTuple):
    """How far one pattern has got."""

    scored: int  # the start of its next window
    pending: Pending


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
        self._piece = min(map(block_size, probes))
        self._state = self._blank = _State(
            0,
            np.empty((0, longest.matcher.channels)),
            (_Track(0, Pending()),) * len(probes),
            np.array([probe.steps + probe.reach for probe in probes]),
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
        if not (is_frame(chunk) or is_column(chunk)):
            chunk = as_array([chunk] if isinstance(chunk, Real) else chunk, _CHUNK)
            if chunk.shape in ((matcher.layout.channels,), (matcher.channels,)):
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
        awake = range(len(tracks)) if ending else np.flatnonzero(wake <= position).tolist()
        if awake and position:
            edges = offsets_of([len(recent)]) + (position - len(recent))
            tape = Tape(pack_one(np.ascontiguousarray(recent)), _ONLY_ROW, edges)

            def follow(at: int) -> tuple[_Track, Windows, Array]:
                return self._follow(self._probes[at], state.tracks[at], tape, ending)

            threads = self._threads if values.size >= _WORTH_THREADS else 1
            changed, wake, found = list(tracks), wake.copy(), []
            for at, (track, won, passed) in zip(
                awake, workers.run(follow, awake, threads), strict=True
            ):
                probe, hopeful = self._probes[at], track.pending.starts[~track.pending.beaten]
                wake[at] = min([track.scored, *hopeful[:1]]) + probe.steps + probe.reach
                changed[at], counts = track, counts + passed
                if len(won.starts):
                    found.append(self._events(at, won))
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
        self, probe: Probe, track: _Track, tape: Tape, ending: bool
    ) -> tuple[_Track, Windows, Array]:
        stop = max(int(tape.edges[1]) - probe.steps + 1, track.scored)
        windows, passed = _NO_WINDOWS, self._blank.counts
        if stop > track.scored:
            windows, passed = score(probe, tape, track.scored, stop, self.threshold)
        won, pending = settle(track.pending, windows, probe.reach, math.inf if ending else stop)
        return _Track(stop, pending), won, passed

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
