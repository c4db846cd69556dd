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
from mtsindex.measures.base import Measure
from mtsindex.measures.overlaps import overlapped_by_better
from mtsindex.measures.windows import WindowFilter
from mtsindex.runtime import parallel
from mtsindex.runtime.arrays import Array, offsets_of
from mtsindex.search.hits import Hits, Stats
from mtsindex.search.queries import in_either_layout
from mtsindex.search.subsequences.matches import Matches, stats_of
from mtsindex.search.subsequences.matching import (
    Concatenation,
    Excerpt,
    Windows,
    confirmed,
    excerpt_size,
    winners,
    worth_threads,
)
from mtsindex.series.inputs import Layout, as_series
from mtsindex.series.inputs.frames import is_column, is_frame
from mtsindex.series.inputs.reals import as_array
from mtsindex.series.packed import ONLY_ROW, pack_one

_EVENT = np.dtype(
    [(name, np.int64) for name in ("due", "start", "pattern", "stop")] + [("distance", np.float64)]
)
_NO_EVENTS = np.empty(0, _EVENT)
_CHUNK = "the chunk"


def _as_chunk(chunk: Any, layout: Layout | None) -> tuple[Array, Layout]:
    return as_series(chunk, layout, what=_CHUNK)


def _is_row(column: Any, layout: Layout) -> bool:
    """Whether this is a row of a pandas frame, whose index holds the channels' names."""
    return len(column) == layout.channels and set(getattr(column, "index", ())) == set(
        layout.names or [None]
    )


class _State(NamedTuple):
    """Never changed in place, so that a push which fails or is interrupted leaves no trace."""

    position: int
    recent: Array  # the last steps of the stream
    opens: Array  # for each pattern, the start of the first window that may yet be reported
    seen: Array  # the start of the first window that has not been counted
    wake: int  # the first position at which a pattern could have a final match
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
        filters: Sequence[WindowFilter],
        items: Hits,
        measure: Measure,
        threshold: float,
        compete: bool,
        threads: int,
    ) -> None:
        self.measure, self.threshold = measure, threshold
        self._filters, self._compete, self._threads = filters, compete, threads
        self._ids, self._labels, self._metadata = items.ids, items.labels, items.metadata
        longest = max(filters, key=lambda window_filter: window_filter.steps)
        self._waits = np.array(
            [window_filter.steps + window_filter.reach for window_filter in filters]
        )
        self._memory = longest.steps + 2 * longest.reach  # an open window, and its neighbours
        shortest = min(window_filter.steps for window_filter in filters)
        waited = longest.steps - shortest // 2 - 1 if compete else 0
        self.delay = longest.reach + waited
        self._nearly = shortest // 8
        self._piece = min(map(excerpt_size, filters))
        self._state = self._blank = _State(
            0,
            np.empty((0, longest.bound_measure.channels)),
            np.zeros(len(filters), np.int64),
            np.zeros(len(filters), np.int64),
            int(self._waits.min()),
            _NO_EVENTS,
            np.zeros(1 + len(longest.stages), np.int64),
        )
        self._no_matches = self._matches(_NO_EVENTS, self._blank)
        self._counted = self._blank.counts, self._no_matches.stats

    @property
    def position(self) -> int:
        """How many steps of this stream have been pushed."""
        return self._state.position

    def push(self, chunk: Any) -> Matches:
        """Take the next steps, as (time, channel) or as one step, and return what is now final.

        `starts` and `stops` count steps of the stream. A chunk that is refused changes nothing.
        """
        values, state, events = self._checked(chunk), self._state, []
        for first in range(0, len(values), self._piece):
            state, final = self._advance(state, values[first : first + self._piece], False)
            if len(final):
                events.append(final)
        matches = self._matches(np.concatenate(events), state) if events else self._quiet(state)
        self._state = state
        return matches

    def flush(self) -> Matches:
        """End the stream and return the remaining matches. The next push starts a new one at 0."""
        state, final = self._advance(self._state, self._blank.recent, True)
        matches = self._matches(final, state)
        self._state = self._blank
        return matches

    def __repr__(self) -> str:
        return (
            f"Monitor({len(self._filters)} patterns, at step {self.position}, delay {self.delay})"
        )

    def _checked(self, chunk: Any) -> Array:
        """The chunk's values, of the chosen channels alone if the measure leaves some out."""
        bound_measure = self._filters[0].bound_measure
        if is_column(chunk) and _is_row(chunk, bound_measure.layout):
            chunk = chunk.to_frame().T
        if not (is_frame(chunk) or is_column(chunk)):
            chunk = as_array([chunk] if isinstance(chunk, Real) else chunk, _CHUNK)
            # With several channels 1-D is always one step, or its meaning would follow its length.
            if chunk.ndim == 1 and len(chunk) and bound_measure.layout.channels > 1:
                chunk = chunk[None]
        if not len(chunk):
            return self._blank.recent
        values, _ = in_either_layout(_as_chunk, chunk, bound_measure.layout, self.measure)
        if len(values) < len(chunk):  # a stream has no padding
            raise InputError(f"{_CHUNK} has NaN at row {len(values)}. Fill or remove the gap.")
        wider = values.shape[1] > bound_measure.channels
        return values[:, bound_measure.preparation.channels] if wider else values

    def _advance(self, state: _State, values: Array, ending: bool) -> tuple[_State, Array]:
        recent, position = np.concatenate([state.recent, values]), state.position + len(values)
        (before, _, opens, seen, wake, rivals, counts), events = state, _NO_EVENTS
        if position and (ending or wake <= position):
            awake = np.flatnonzero(ending | (opens + self._waits <= position + self._nearly))
            opens, seen, counts, events = self._follow(
                awake.tolist(), state, recent, position, ending
            )
            wake = int((opens + self._waits).min())
        if self._compete and (len(events) or len(rivals)):
            now = math.inf if ending else position
            events, rivals = self._contest(np.concatenate([rivals, events]), before, now)
        if len(events) > 1:
            events = events[np.lexsort((events["pattern"], events["start"], events["due"]))]
        recent = recent[-self._memory :].copy()
        return _State(position, recent, opens, seen, wake, rivals, counts), events

    def _follow(
        self, awake: list[int], state: _State, recent: Array, position: int, ending: bool
    ) -> tuple[Array, Array, Array, Array]:
        """Take the patterns in `awake` to `position`. Returns opens, seen, counts and events."""
        edges = offsets_of([len(recent)]) + (position - len(recent))
        joined = Concatenation(pack_one(np.ascontiguousarray(recent)), ONLY_ROW, edges)
        opens, seen, found = state.opens.copy(), state.seen.copy(), [_NO_EVENTS]
        earliest = min(position - 1, int(opens[awake].min()))
        excerpt = Excerpt(self._filters[0].bound_measure, joined, earliest, position)

        def follow(at: int) -> list[int]:
            window_filter, first = self._filters[at], int(opens[at])
            stop = max(position - window_filter.steps + 1, first)
            won, passed = winners(
                window_filter, excerpt, first, self.threshold, window_filter.reach, 1
            )
            new, opens[at], seen[at] = stop - int(seen[at]), stop, stop
            if len(won.starts) and not ending and won.starts[-1] + window_filter.reach >= stop:
                # It is not final yet, so the next turn starts from it.
                opens[at], won = won.starts[-1], Windows(won.starts[:-1], won.distances[:-1])
            if len(won.starts):
                found.append(
                    self._events(at, confirmed(window_filter, joined, won, first, stop, 1))
                )
            return [min(each, new) for each in passed]  # a window met again is not counted again

        typical = self._filters[awake[0]]
        windows = position - typical.steps + 1 - opens[awake[0]]
        threads = self._threads if worth_threads(typical, windows, state.counts) else 1
        counts = state.counts + np.sum(parallel.run(follow, awake, threads), axis=0)
        return opens, seen, counts, np.concatenate(found) if len(found) > 1 else _NO_EVENTS

    def _events(self, pattern: int, won: Windows) -> Array:
        window_filter, events = self._filters[pattern], np.empty(len(won.starts), _EVENT)
        events["pattern"], events["start"], events["distance"] = pattern, *won
        events["stop"] = won.starts + window_filter.steps
        events["due"] = events["stop"] + (self.delay if self._compete else window_filter.reach)
        return events

    def _contest(self, events: Array, before: int, now: float) -> tuple[Array, Array]:
        """The unbeaten events that fell due after `before`, and those to remember."""
        events = events[np.lexsort((events["pattern"], events["start"]))]
        lost = overlapped_by_better(
            *(events[name].copy() for name in ("start", "stop", "distance"))
        )
        due = events["due"]
        return events[~lost & (before < due) & (due <= now)], events[due + self._memory > now]

    def _quiet(self, state: _State) -> Matches:
        """The usual answer to a tiny chunk. It shares only what a caller cannot change."""
        if self._counted[0] is not state.counts:
            self._counted = state.counts, stats_of(self._filters[0].stages, state.counts)
        none, known = self._no_matches, self._counted[1]
        stats = Stats(known.items, known.visited, known.refined, known.method, known.bounds.copy())
        return Matches(
            none.ids, none.starts, none.stops, none.distances, none.labels, [], self.measure, stats
        )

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
            stats_of(self._filters[0].stages, state.counts),
        )
