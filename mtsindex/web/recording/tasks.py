"""What a job does, for jobs.py: find a stretch, motifs or discords, or flag what is not normal."""

import heapq
from bisect import bisect_left
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

import mtsindex as mts
from mtsindex.errors import InputError
from mtsindex.web.formats import THUMBNAIL_POINTS, named, trace
from mtsindex.web.guards import field, id_of
from mtsindex.web.messages import cause_of
from mtsindex.web.queries import channel_names
from mtsindex.web.recording.summary import steps_of
from mtsindex.web.recording.times import as_text, time_kind, typed_time

Report: TypeAlias = Callable[..., None]  # takes how much is done, and of how much if that is known

MOST_MATCHES = 200
_MOST_COPIED = 100_000_000  # values
_FILL = "interpolate"
_PUSHED_STEPS = 20_000  # between two reports of progress


class ResultRow(NamedTuple):
    """A row of the list. Motifs give all their occurrences the same rank."""

    rank: int
    id: int | str
    start: int
    stop: int
    value: float
    note: str = ""
    channel: int | None = None  # to draw, if not the first that is compared


def channels_in(body: Any, db: mts.Database) -> list[int]:
    channels = field(body, "channels", list)
    if not channels or not all(type(x) is int and 0 <= x < (db.channels or 0) for x in channels):
        raise InputError("Tick at least one channel.")
    return channels


def stretch_in(body: Any, steps: int) -> tuple[int, int]:
    start, stop = field(body, "start", int), field(body, "stop", int)
    if not 0 <= start < stop <= steps:
        raise InputError(f"Choose a stretch within the recording's {steps:,} steps.")
    return start, stop


def run_task(db: mts.Database, body: Any, report: Report) -> dict[str, Any]:
    task, kind = _Task(db, body, report), field(body, "kind", str)
    kinds = {"find": task.find, "motifs": task.motifs, "discords": task.discords}
    if kind == "flags":
        found, total = task.flags()
    elif kind in kinds:
        total = len(found := kinds[kind]())
    else:
        raise InputError("There is no such job. Reload the page.")
    return {
        "matches": [task.described(each) for each in found[:MOST_MATCHES]],
        "total": total,
        "rankName": "motif" if kind == "motifs" else "rank",
        "valueName": "score" if kind == "flags" else "distance",
    }


class _Task:
    def __init__(self, db: mts.Database, body: Any, report: Report) -> None:
        self._db, self._body, self._report = db, body, report
        self._id, self._channels = id_of(field(body, "item", str)), channels_in(body, db)
        self._steps, kind = steps_of(db, self._id), time_kind(db.get(self._id, 0, 1))
        self._range = {x: typed_time(field(body, x, str, ""), kind) for x in ("since", "until")}
        self._has_range = any(each is not None for each in self._range.values())
        self._timed = kind != "step"

    def find(self) -> list[ResultRow]:
        start, stop = stretch_in(self._body, self._steps)
        db, options, offset = self._scope(mts.DTW)
        own = (self._id, max(start - offset, 0), stop - offset) if stop > offset else None
        pattern = self._copy(start, stop).values
        return _ranked(db.find(pattern, exclude=own, **options), offset)

    def motifs(self) -> list[ResultRow]:
        db, options, offset = self._scope(mts.Euclidean)
        motifs = mts.motifs(db, self._length(), progress=self._report, **options)
        shown = MOST_MATCHES // max(len(motifs), 1)
        return [
            each._replace(rank=rank, note=f"occurs {len(motif):,} times")
            for rank, motif in enumerate(motifs, 1)
            for each in _ranked(motif[:shown], offset)
        ]

    def discords(self) -> list[ResultRow]:
        db, options, offset = self._scope(mts.Euclidean)
        return _ranked(mts.discords(db, self._length(), progress=self._report, **options), offset)

    def flags(self) -> tuple[list[ResultRow], int]:
        """The intervals that score highest, and how many there are in all."""
        normal = self._in_memory(*stretch_in(self._body, self._steps))
        try:
            detector, intervals = mts.Detector(normal, channels=self._channels, missing=_FILL), []
        except InputError as error:
            raise InputError(f"{cause_of(error)} Drag over a longer stretch.") from None
        first, last = self._range_in_steps()
        for start in range(first, last, _PUSHED_STEPS):
            chunk = self._db.get(self._id, start, min(start + _PUSHED_STEPS, last))
            intervals += detector.push(_as_recorded(chunk), times=chunk.times)
            self._report(detector.position, last - first)
        intervals += detector.flush()
        worst = heapq.nlargest(MOST_MATCHES, intervals, key=lambda each: each.score)
        names, found = channel_names(self._db), []
        for rank, each in enumerate(worst, 1):
            blamed = [names.index(x) if isinstance(x, str) else x for x in each.channels]
            place = first + each.start, first + each.stop
            note = ", ".join(names[x] for x in blamed)
            found.append(
                ResultRow(rank, self._id, *place, each.score, note, next(iter(blamed), None))
            )
        return found, len(intervals)

    def described(self, found: ResultRow) -> dict[str, Any]:
        item = self._db.get(found.id, found.start, found.stop)
        channel = self._channels[0] if found.channel is None else found.channel
        times = (None, None) if item.times is None else item.times[[0, -1]]
        first, last = (as_text(each, item.zoned) for each in times)
        return (
            found._asdict()
            | named(item.id, item.label)
            | {"start_time": first, "end_time": last}
            | {"line": trace(item.values, [channel], THUMBNAIL_POINTS)["lines"][0]}
        )

    def _length(self) -> int:
        return field(self._body, "length", int)

    def _scope(self, kind: Any) -> tuple[mts.Database, dict[str, Any], int]:
        """The database to search, the search's options, and the step at which the range begins."""
        count, by_shape = field(self._body, "count", int), field(self._body, "byShape", bool, True)
        if not 1 <= count <= MOST_MATCHES:
            raise InputError(f"“How many” must be from 1 to {MOST_MATCHES}.")
        measure = kind(
            channels=self._channels, normalize=by_shape, scale=None if by_shape else "auto"
        )
        options, everywhere = {"k": count, "measure": measure}, self._body.get("everywhere")
        if self._timed or not self._has_range:
            where = None if everywhere else {"id": self._id}
            return self._db, options | self._range | {"where": where}, 0
        if everywhere:
            raise InputError("A range of steps is within one recording. Clear “From” and “Until”.")
        start, stop = self._range_in_steps()  # a search takes a range of times, but not of steps
        return self._in_memory(start, stop), options, start

    def _range_in_steps(self) -> tuple[int, int]:
        since, until = self._range.values()
        if self._timed and self._has_range:
            times: Any = self._db.get(self._id, since=since, until=until).times
            start = self._step_at(times[0]) if len(times) else 0
            stop = start + len(times)
        else:
            start, stop, _ = slice(since, until).indices(self._steps)
        if start >= stop:
            raise InputError("The recording has no steps between “From” and “Until”.")
        return start, stop

    def _step_at(self, time: Any) -> int:
        def time_of(step: int) -> Any:
            times: Any = self._db.get(self._id, step, step + 1).times
            return times[0]

        return bisect_left(range(self._steps), time, key=time_of)

    def _copy(self, start: int, stop: int) -> mts.Item:
        most = _MOST_COPIED // (self._db.channels or 1)
        if stop - start > most:
            raise InputError(f"Choose a stretch or a range of at most {most:,} steps.")
        return self._db.get(self._id, start, stop)

    def _in_memory(self, start: int, stop: int) -> mts.Database:
        item, db = self._copy(start, stop), mts.open(None)
        times = None if item.times is None else [item.times]
        names = item.channel_names
        db.add([_as_recorded(item)], ids=[item.id], times=times, channel_names=names, missing=_FILL)
        return db


def _as_recorded(item: mts.Item) -> Any:
    """With NaN where values were filled in, so that a gap is not taken for a fault."""
    return item.values if item.filled is None else np.where(item.filled, np.nan, item.values)


def _ranked(matches: mts.Matches, offset: int) -> list[ResultRow]:
    return [
        ResultRow(rank, each.id, offset + each.start, offset + each.stop, each.distance)
        for rank, each in enumerate(matches, 1)
    ]
