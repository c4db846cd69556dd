"""`Monitor`: finds stored patterns in a stream. database/searching.py creates it.

`stream_matches` in measures/overlaps.py has the rule. A pattern is not scanned until it could have
a final match, so that tiny chunks share the cost of a call.
Patterns that are nearly due are scanned with those that are, so that they share one excerpt.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mtsindex.errors import InputError
from mtsindex.measures.base import Measure
from mtsindex.measures.overlaps import overlapped_by_better, stream_matches, take_free_spans
from mtsindex.measures.windows import WindowFilter, spans
from mtsindex.runtime.arrays import Array, offsets_of
from mtsindex.search.hits import Hits, Stats
from mtsindex.search.subsequences import matching
from mtsindex.search.subsequences.incoming import Held, checked_chunk, completed
from mtsindex.search.subsequences.matches import Matches, stats_of
from mtsindex.search.subsequences.matching import NO_WINDOWS, Concatenation, Windows, join_windows
from mtsindex.search.subsequences.patterns import Patterns
from mtsindex.series.inputs import Layout
from mtsindex.series.inputs.durations import kind_of_times
from mtsindex.series.inputs.times import Timeline, stream_zone
from mtsindex.series.packed import ONLY_ROW, pack_one

# One match in the stream. `due` is the position at which it is reported. It is `prompt` if no
# window just after it is better, and is `taken` once it has won against the other patterns.
_INTEGERS = [(name, np.int64) for name in ("due", "start", "pattern", "stop")]
_EVENT = np.dtype(
    [*_INTEGERS, ("distance", np.float64), ("prompt", bool), ("taken", bool)], align=True
)
_NO_EVENTS = np.empty(0, _EVENT)
_NO_END = 2**62  # a position that no stream reaches
_NOT_BARRED = np.empty(0, np.int64)


class _State(NamedTuple):
    """Never changed in place, so that a push which fails or is interrupted leaves no trace."""

    position: int
    recent: Array  # the last steps of the stream
    resume: Array  # for each pattern, the start of the window that the next decision waits on
    scanned: Array  # for each pattern, the start of the first window that has not been scanned
    undecided: dict[int, Windows]  # by pattern, its scanned windows within the threshold, if any
    next_scan: int  # the first position at which a pattern could have a final match
    pending: Array  # if patterns compete: matches not yet decided, or that may overlap such a one
    counts: Array  # all the windows, and then those that passed each stage


class Monitor:
    """Finds the stored items in one stream. Get one from `Database.monitor`.

    It keeps the patterns as they were then, and outlives the database. Feed it from one thread at
    a time. A match is reported at most `delay` steps after its last step. The matches, their order
    and the step that releases each do not depend on how the stream is cut into chunks.

    >>> db.monitor(0.01, where={"label": "run"})
    Monitor(20 patterns, at step 0, delay 30)
    """

    def __init__(
        self,
        patterns: Sequence[WindowFilter],
        items: Hits,
        measure: Measure,
        threshold: float,
        compete: bool,
        threads: int,
        missing: str,
    ) -> None:
        self._missing = missing
        self.measure, self.threshold = measure, threshold
        self._patterns, self._compete = patterns, compete
        self._scanner = Patterns(patterns, threshold, threads)
        self._steps = np.array([each.steps for each in patterns])
        self._ids, self._labels, self._metadata = items.ids, items.labels, items.metadata
        longest = max(patterns, key=lambda each: each.steps)
        shortest = min(each.steps for each in patterns)
        self._longest = longest.steps
        # A match that overlaps another by more than half ends at most this many steps after it.
        overhang = longest.steps - shortest // 2 - 1
        self._prompt_delay = longest.reach + overhang  # if patterns compete
        self.delay = self._prompt_delay + overhang if compete else 2 * longest.reach
        self._final_after = np.array([each.steps + each.reach for each in patterns])  # from a start
        self._kept_steps = longest.steps + longest.reach  # the most that are not yet scanned
        self._nearly_due = shortest // 8  # in steps
        self._most_steps = min(map(matching.excerpt_size, patterns))  # that are scanned at once
        recent = np.empty((0, longest.bound_measure.channels))
        starts, counts = (np.zeros(n, np.int64) for n in (len(patterns), 1 + len(longest.stages)))
        next_scan = int(self._final_after.min())
        self._blank = _State(0, recent, starts, starts, {}, next_scan, _NO_EVENTS, counts)
        self._state, self._held = self._blank, Held(recent, None, 0)
        self._times: Array | None = None  # of the last steps
        self._zoned: bool | None = None
        self._empty = self._matches(_NO_EVENTS, self._blank)
        self._last_stats = counts, self._empty.stats

    @property
    def position(self) -> int:
        """How many steps of this stream have been pushed."""
        return self._state.position

    def push(self, chunk: Any, *, times: Any = None) -> Matches:
        """Take the next steps, as (time, channel) or as one step, and return what is now final.

        `starts` and `stops` count steps of the stream. With `times`, or a frame that has them,
        matches have times too. A chunk that is refused changes nothing.

        >>> db.monitor(0.01).push(np.vstack([series[7], series[9]])).ids.tolist()
        [7]
        """
        values, (times, zoned, _) = self._checked(chunk, times)
        zoned = stream_zone(self._zoned, zoned)
        if not len(values):
            return self._nothing(self._state)
        return self._take(values, times, zoned, False)

    def flush(self) -> Matches:
        """End the stream and return the remaining matches. The next push starts a new one at 0.

        >>> monitor = db.monitor(0.01)
        >>> len(monitor.push(series[7])), len(monitor.flush())
        (0, 1)
        """
        no_times = self._held.times if len(self._held.values) else self._times
        no_times = no_times if no_times is None else no_times[:0]
        return self._take(self._blank.recent, no_times, self._zoned, True)

    def __repr__(self) -> str:
        count = len(self._patterns)
        return f"Monitor({count} patterns, at step {self.position}, delay {self.delay})"

    def _take(
        self, values: Array, times: Array | None, zoned: bool | None, ending: bool
    ) -> Matches:
        state, held, events = self._state, self._held, []
        every = self._patterns[0].bound_measure.layout.every
        if (self._missing != "error" or (every and times is not None)) and (
            len(values) or len(held.values)
        ):
            layout = Layout(values.shape[1], None, every)
            held, values, times = completed(held, values, times, layout, ending)
        for first in range(0, len(values), self._most_steps):
            state, final = self._advance(state, values[first : first + self._most_steps], False)
            if len(final):
                events.append(final)
        if ending:
            state, final = self._advance(state, self._blank.recent, True)
            events.append(final)
        if times is not None and self._times is not None:
            if kind_of_times(times.dtype) != kind_of_times(self._times.dtype):
                raise InputError(f"The stream's times are {kind_of_times(self._times.dtype)}.")
            times = np.concatenate([self._times[-self._longest - self.delay :], times])
        matches = self._matches(np.concatenate(events), state) if events else self._nothing(state)
        first_timed = state.position - (0 if times is None else len(times))
        if times is not None and len(matches) and matches.starts.min() >= first_timed:
            starts, ends = (times[at - first_timed] for at in (matches.starts, matches.stops - 1))
            flags = np.full(len(matches), bool(zoned))
            matches = replace(matches, start_times=starts, end_times=ends, zoned=flags)
        if ending:
            state, held, times, zoned = self._blank, Held(self._blank.recent, None, 0), None, None
        self._state, self._held, self._times, self._zoned = state, held, times, zoned
        return matches

    def _checked(self, chunk: Any, times: Any) -> tuple[Array, Timeline]:
        """The chunk's times and values, of the chosen channels alone if there are others."""
        bound_measure = self._patterns[0].bound_measure
        values, times = checked_chunk(
            chunk, times, bound_measure.layout, self.measure, self._missing
        )
        if values.shape[1] > bound_measure.channels:
            values = values[:, bound_measure.preparation.channels]
        return values, times

    def _advance(self, state: _State, values: Array, ending: bool) -> tuple[_State, Array]:
        """The state after these steps, and the events to report. `ending`: no step will follow."""
        recent, position = np.concatenate([state.recent, values]), state.position + len(values)
        (before, _, resume, scanned, undecided, next_scan, pending, counts), events = (
            state,
            _NO_EVENTS,
        )
        if position and (ending or next_scan <= position):
            resume, scanned, undecided, counts, events = self._scan(state, recent, position, ending)
            next_scan = int((resume + self._final_after).min())
        if self._compete and (len(events) or len(pending)):
            now = _NO_END if ending else position
            events, pending = self._winners(np.concatenate([pending, events]), before, now)
        if len(events) > 1:
            events = events[np.lexsort((events["pattern"], events["start"], events["due"]))]
        recent = recent[-self._kept_steps :].copy()
        state = _State(position, recent, resume, scanned, undecided, next_scan, pending, counts)
        return state, events

    def _scan(self, state: _State, recent: Array, position: int, ending: bool) -> tuple[Any, ...]:
        """Scan the patterns that are due. Returns resume, scanned, undecided, counts and events."""
        is_due = ending | (state.resume + self._final_after <= position + self._nearly_due)
        edges = offsets_of([len(recent)]) + (position - len(recent))
        read = partial(spans, pack_one(np.ascontiguousarray(recent)))
        joined = Concatenation(read, ONLY_ROW, edges, np.zeros(1, np.int64), _NOT_BARRED)
        due = is_due.nonzero()[0].tolist()
        new, counts = self._scanner.scan(joined, due, state.scanned, state.counts)
        scanned = np.maximum(state.scanned, (position + 1 - self._steps) * is_due)
        resume, undecided, found = np.where(is_due, scanned, state.resume), {**state.undecided}, []
        for at, windows in new:
            undecided[at] = join_windows([undecided.get(at, NO_WINDOWS), windows])
        for at in [at for at in undecided if is_due[at]]:
            windows, reach = undecided.pop(at), self._patterns[at].reach
            starts, known_to = windows.starts, _NO_END if ending else int(scanned[at])
            matches, bests, resume[at] = stream_matches(starts, windows.distances, reach, known_to)
            if len(matches):
                found.append(self._events(at, windows.at(matches), starts[bests]))
                windows = windows.at(starts > starts[matches[-1]] + reach)
            if len(windows.starts):
                undecided[at] = windows
        return resume, scanned, undecided, counts, np.concatenate(found) if found else _NO_EVENTS

    def _events(self, at: int, matches: Windows, bests: Array) -> Array:
        """`bests` has the start of the window that decided each match."""
        pattern, events = self._patterns[at], np.zeros(len(bests), _EVENT)
        events["pattern"], events["start"], events["distance"] = at, *matches[:2]
        events["stop"] = matches.starts + pattern.steps
        events["due"], events["prompt"] = bests + self._final_after[at], bests == matches.starts
        return events

    def _winners(self, events: Array, before: int, now: int) -> tuple[Array, Array]:
        """For `compete`: the events that won after `before`, and those that are still pending.

        A prompt event wins if no better prompt one overlaps it. Any other wins later, if no winner
        overlaps it, so that a chain of overlaps cannot hide all its events.
        """
        events = events[np.lexsort((events["pattern"], events["start"]))]
        names = "start", "stop", "distance", "prompt", "taken"
        starts, stops, distances, prompt, taken = (events[name].copy() for name in names)
        early, late = stops + self._prompt_delay, stops + self.delay
        unbeaten = prompt & (before < early) & (early <= now)
        unbeaten[prompt] &= ~overlapped_by_better(starts[prompt], stops[prompt], distances[prompt])
        taken |= unbeaten
        rest = np.flatnonzero(~taken & (before < late) & (late <= now))
        take_free_spans(
            starts, stops, rest[stops[rest].argsort(kind="stable")], self._longest, taken
        )
        won = taken & ~events["taken"]
        events["due"], events["taken"] = np.where(unbeaten, early, late), taken
        return events[won], events[late + self._longest > now]

    def _nothing(self, state: _State) -> Matches:
        """A quick empty result, as most tiny chunks have. It shares only what cannot be changed."""
        if self._last_stats[0] is not state.counts:
            self._last_stats = state.counts, stats_of(self._patterns[0].stages, state.counts)
        none, known = self._empty, self._last_stats[1]
        stats = Stats(known.items, known.visited, known.refined, known.method, known.bounds.copy())
        columns = none.ids, none.starts, none.stops, none.distances, none.labels
        return Matches(*columns, [], self.measure, stats)

    def _matches(self, events: Array, state: _State) -> Matches:
        at, stats = events["pattern"], stats_of(self._patterns[0].stages, state.counts)
        places = events["start"].copy(), events["stop"].copy(), events["distance"].copy()
        metadata = [dict(self._metadata[each]) for each in at.tolist()]
        return Matches(self._ids[at], *places, self._labels[at], metadata, self.measure, stats)
