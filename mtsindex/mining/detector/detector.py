"""`Detector`: checks the options and the input, and joins the other files of this folder."""

from dataclasses import replace
from datetime import date
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from mtsindex.database import Database
from mtsindex.database.gaps import gap_rule
from mtsindex.database.searching import Where, read_corpus
from mtsindex.database.stretches import recordings
from mtsindex.errors import InputError, InputTypeError, option
from mtsindex.measures.base import Measure
from mtsindex.measures.dtw.measure import Euclidean
from mtsindex.measures.registry import window_measure
from mtsindex.mining.detector import saving
from mtsindex.mining.detector.gaps import Steps, filled_in
from mtsindex.mining.detector.length import default_length, period_of
from mtsindex.mining.detector.nearest import ByFeatures, ByMeasure, Nearest, SearchData
from mtsindex.mining.detector.normal import Normal, read_normal
from mtsindex.mining.detector.results import Detection, Interval
from mtsindex.mining.detector.scoring import Scorer, StreamState, hop_of
from mtsindex.mining.detector.threshold import (
    FEWEST_STEPS,
    FOLDS,
    held_out_scores,
    threshold_of,
    too_little,
)
from mtsindex.runtime.arrays import Array
from mtsindex.runtime.files import FilePath
from mtsindex.search.queries import in_either_layout
from mtsindex.search.subsequences.incoming import Held, checked_chunk
from mtsindex.series.inputs import Layout
from mtsindex.series.inputs.durations import kind_of_times
from mtsindex.series.inputs.gaps import check_missing_option, checked_values, is_clean
from mtsindex.series.inputs.options import checked_threads, must_be, whole_number
from mtsindex.series.inputs.series import unchecked_series
from mtsindex.series.inputs.time_range import time_range
from mtsindex.series.inputs.times import Timeline, stream_zone, timeline_of

_RECORDING = "the recording"


class Inputs(NamedTuple):
    """The first three are those of the database of normal data."""

    channels: int
    channel_names: tuple[str, ...] | None
    every: Any
    chosen: Any  # the positions of the channels that are watched, or None for all
    missing: str


class Detector:
    """Flags the steps of new recordings that are unlike anything in `db`, which holds normal data.

    A step's score is the mean distance from the windows around it to their nearest normal windows.
    By default that distance covers each channel's level, roughness, shape and relation to the
    others, in any units, and the windows' `length` comes from the data. `measure` replaces it with
    one that `find` takes. `channels` leaves the other channels out. `where`, `since`, `until` and
    `max_gap` choose the normal data, as for `find`.

    The threshold comes from normal data held out in time, so that at most a share `false_alarm` of
    new normal steps should be flagged. With `missing="interpolate"`, NaN in new data is filled in,
    and long gaps are not scored. A detector keeps a copy of the normal data, and outlives the
    database.

    >>> detector = mts.Detector(db)
    >>> len(detector.score(series[0] + 50).intervals)
    1
    """

    def __init__(
        self,
        db: Database,
        length: int | None = None,
        *,
        measure: Measure | None = None,
        channels: Any = None,
        where: Where = None,
        false_alarm: float = 0.01,
        since: Any = None,
        until: Any = None,
        max_gap: Any = "auto",
        missing: str = "error",
    ) -> None:
        if not isinstance(db, Database):
            raise InputTypeError(
                f"A detector takes a database of normal data, not {type(db).__name__}. "
                "Make one with db = mts.open(None) and db.add([normal])."
            )
        if not isinstance(false_alarm, Real) or not 1e-9 <= false_alarm <= 0.5:
            raise InputError(must_be("false_alarm", "a share from 1e-9 to 0.5", false_alarm))
        check_missing_option(missing)
        length = None if length is None else whole_number("length", length, 2)
        watched = Euclidean() if measure is None else window_measure(measure)
        watched = watched if channels is None else replace(watched, channels=channels)
        snapshot, corpus = read_corpus(db)
        if corpus is None:
            raise too_little(0, FEWEST_STEPS)
        layout, parts, during = corpus.layout, snapshot.select(where), time_range(since, until)
        watched = watched.by_position(layout)
        if len(watched.channels or ()) == layout.channels:  # its scales are in the stored order
            watched = replace(watched, channels=None)
        chosen = [int(each) for each in watched.channels or range(layout.channels)]

        def read(steps: int, max_gap: Any = max_gap) -> Normal:
            rule = gap_rule(steps, max_gap, watched.channels)
            return read_normal(recordings(parts, during, rule), rule, chosen)

        length, normal = (length, read(length)) if length else default_length(read(1, None), read)
        if len(normal.values) < FOLDS * length:
            raise too_little(len(normal.values), FOLDS * length, length)
        runs = normal.runs
        data = SearchData(normal.values, length, corpus.threads, period_of(normal))
        nearest: Nearest = ByMeasure(data, runs, watched) if measure else ByFeatures.fit(data, runs)
        scores = held_out_scores(normal.values, runs, nearest, float(false_alarm))
        threshold = max(threshold_of(scores, length, float(false_alarm)), nearest.least_threshold)
        names = tuple(layout.names[at] if layout.names else at for at in chosen)
        limits = normal.gap_limits(gap_rule(length, max_gap, None))
        scorer = Scorer(normal, nearest, threshold, names, limits)
        self._set_up(scorer, measure and watched, layout[:3], watched.channels, missing)

    def _set_up(
        self, scorer: Scorer, measure: Measure | None, layout: Any, chosen: Any, missing: str
    ) -> None:
        self._scorer, self._measure, self._missing = scorer, measure, missing
        self._layout = Layout(layout[0], layout[1] and tuple(layout[1]), layout[2])
        self._watched = Euclidean(channels=chosen)  # input is checked as a query under this is
        self._none = Steps(np.empty((0, len(scorer.channels))))
        self._blank = StreamState(self._none), Held(self._none.values, None, 0)
        self._stream, self._held = self._blank

    @property
    def inputs(self) -> Inputs:
        """What new data must hold, and how it is read."""
        channels, names, every = self._layout[:3]
        return Inputs(channels, names, every, self._watched.channels, self._missing)

    @property
    def length(self) -> int:
        """The steps in a window."""
        return self._scorer.nearest.length

    @property
    def threshold(self) -> float:
        """Steps that score above this are flagged."""
        return self._scorer.threshold

    @property
    def delay(self) -> int:
        """`push` returns an interval at most this many steps after its last step."""
        return self.length + hop_of(self.length)

    @property
    def position(self) -> int:
        """How many steps of this stream have been pushed."""
        return self._stream.position

    @property
    def ongoing(self) -> Interval | None:
        """The stream's interval that has begun but not ended, as far as it is known, or None."""
        return self._stream.ongoing

    def score(self, recording: Any, *, times: Any = None) -> Detection:
        """Score each step of an array, a frame or an `Item`. It does not disturb a stream.

        >>> mts.Detector(db).score(series[0] + 50)
        Detection(32 of 32 steps flagged, 1 intervals)
        """

        def check(given: Any, layout: Any) -> tuple[tuple[Array, Timeline], Layout]:
            values, layout, own = unchecked_series(given, times, layout, _RECORDING)
            timeline = timeline_of(own, len(values), len(values), _RECORDING)
            if not is_clean(values):  # as in a stream, a last row of NaN is a gap, not padding
                values = checked_values(values, layout, _RECORDING, self._missing)
            return (values, timeline), layout

        (values, timeline), _ = in_either_layout(check, recording, self._layout, self._watched)
        stream, held = self._blank
        if timeline.filled is not None:  # or a filled gap could pass for a fault
            values = np.where(timeline.filled, np.nan, values)
        steps = Steps(self._chosen(values), timeline.times)
        _, steps = self._filled_in(held, steps, True, timeline.filled is not None)
        values = np.array(steps.values, np.float64)
        if len(values) < self.length:
            raise InputError(
                f"The recording has {len(values):,} steps, and a window has {self.length:,}. "
                "Give a longer one, or make the detector with a smaller " + option("length") + "."
            )
        _, scores, intervals = self._scorer.advance(
            stream._replace(zoned=timeline.zoned), steps, True
        )
        if np.isnan(scores).all():
            raise InputError(
                f"Every window of {self.length:,} steps in the recording has a gap, or steps that "
                "are too far apart in time. Resample it, or make the detector with "
                + (option("max_gap", "inf", text="max_gap=None") + ".")
            )
        described = values, steps.times, timeline.zoned, self._scorer.channels
        return Detection(scores, self.threshold, intervals, *described)

    def push(self, chunk: Any, *, times: Any = None) -> list[Interval]:
        """Take a stream's next steps, or one step, and return the intervals that have ended.

        With `flush`, they are those of `score`, however the stream is cut. A chunk that is refused
        changes nothing. Feed a detector from one thread at a time.

        >>> detector = mts.Detector(db)
        >>> detector.push(series[0] + 50), detector.ongoing.start
        ([], 0)
        """
        times = [times] if np.isscalar(times) or isinstance(times, date) else times
        values, timeline = checked_chunk(chunk, times, self._layout, self._watched, self._missing)
        times = timeline.times
        if not len(values):
            return []
        if self.position or len(self._held.values):
            earlier = self._held.times if len(self._held.values) else self._stream.latest.times
            kinds = ["none" if x is None else kind_of_times(x.dtype) for x in (earlier, times)]
            if kinds[0] != kinds[1]:
                raise InputError(
                    f"The stream's times have been {kinds[0]}, and this chunk's are {kinds[1]}. "
                    "Give one kind of times with every chunk, or with none."
                )
        stream = self._stream
        if timeline.zoned != stream.zoned:
            stream = stream._replace(zoned=stream_zone(stream.zoned, timeline.zoned))
        return self._take(stream, Steps(self._chosen(values), times), False)

    def flush(self) -> list[Interval]:
        """End the stream and return the remaining intervals. The next push starts a new one at 0.

        A stream that is shorter than a window has none.

        >>> detector = mts.Detector(db)
        >>> detector.push(series[0] + 50), len(detector.flush())
        ([], 1)
        """
        times = self._held.times
        steps = Steps(self._none.values, None if times is None else times[:0])
        try:
            return self._take(self._stream, steps, True)
        except InputError:  # a channel never had a value, and the next stream must not inherit that
            self._stream, self._held = self._blank
            raise

    def save(self, path: FilePath) -> None:
        """Write one file, with the normal data in it but no stream. Nothing is pickled.

        >>> mts.Detector(db).save("normal.npz")
        """
        more = {"layout": self._layout[:3], "chosen": self._watched.channels}
        saving.save(path, self._scorer, self._measure, more | {"missing": self._missing})

    @classmethod
    def load(cls, path: FilePath, *, threads: int | None = None) -> Self:
        """The detector that `save` wrote, which gives the same scores.

        >>> mts.Detector(db, 8).save("normal.npz")
        >>> mts.Detector.load("normal.npz").length
        8
        """
        scorer, measure, more = saving.load(path, checked_threads(threads))
        detector = cls.__new__(cls)
        detector._set_up(scorer, measure, **more)
        return detector

    def __repr__(self) -> str:
        steps = len(self._scorer.normal.values)
        settings = f"length {self.length}, threshold {self.threshold:.3g}"
        return f"Detector({steps:,} normal steps, {settings})"

    def _chosen(self, values: Array) -> Array:
        chosen: Any = self._watched.channels
        return values[:, chosen] if chosen and values.shape[1] == self._layout.channels else values

    def _filled_in(
        self, held: Held, steps: Steps, ending: bool, has_gaps: bool = False
    ) -> tuple[Held, Steps]:
        every, scorer = self._layout.every, self._scorer
        must_wait = has_gaps or self._missing != "error" or (every and steps.times is not None)
        if must_wait and (len(steps.values) or len(held.values)):
            return filled_in(held, steps, scorer.channels, every, scorer.gap_limits, ending)
        return held, steps

    def _take(self, stream: StreamState, steps: Steps, ending: bool) -> list[Interval]:
        held, steps = self._filled_in(self._held, steps, ending)
        stream, _, intervals = self._scorer.advance(stream, steps, ending)
        self._stream, self._held = self._blank if ending else (stream, held)
        return intervals
