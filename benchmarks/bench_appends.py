"""Recordings that grow: the cost of one append, and of a day of logging."""

import os
from time import perf_counter

import numpy as np
import pytest

import mtsindex as mts
from benchmarks.processes import private_bytes
from benchmarks.report import duration, megabytes, times
from benchmarks.timing import timed

CHANNELS, CHUNK_STEPS = 8, 60
START = np.datetime64("2024-03-01T00:00:00")
RECORDINGS, SECONDS_AN_HOUR = 20, 3600
HOURS = int(os.environ.get("MTSINDEX_LOGGED_HOURS", "24"))


def recording(steps):
    values = np.random.default_rng(0).normal(size=(steps, CHANNELS)).cumsum(axis=0)
    return values.astype(np.float32), START + np.arange(steps)


def chunks_of(values, stamps):
    edges = range(CHUNK_STEPS, len(values), CHUNK_STEPS)
    return list(zip(np.split(values, edges), np.split(stamps, edges), strict=True))


@pytest.mark.costs
def bench_append_to_a_long_recording(workspace, report, benchmark):
    stored = 10**6
    values, stamps = recording(stored + 600 * CHUNK_STEPS)
    chunks = chunks_of(values[stored:], stamps[stored:])
    with workspace.scratch() as path, mts.open(path) as db:
        db.add([values[:stored]], times=[stamps[:stored]])
        appends = timed(lambda chunk: db.append(0, chunk[0], times=chunk[1]), chunks, benchmark)
        assert np.array_equal(db.get(0).values, values)
    with workspace.scratch() as path, mts.open(path) as db:
        adds = timed(lambda chunk: db.add([chunk[0]], times=[chunk[1]]), chunks)
    name = f"`append` of 60 rows to a million steps ({duration(appends.seconds)}), against an `add`"
    report.cost(name, appends.seconds / adds.seconds, times, at_most=2)


def log_an_hour(db, hour):
    """The seconds that each append took, and the most files seen."""
    values, stamps = recording(SECONDS_AN_HOUR)
    stamps += hour * SECONDS_AN_HOUR
    seconds, files = np.empty((SECONDS_AN_HOUR, RECORDINGS)), 0
    for step in range(SECONDS_AN_HOUR):
        for id in range(RECORDINGS):
            started = perf_counter()
            db.append(id, values[step : step + 1], times=stamps[step : step + 1])
            seconds[step, id] = perf_counter() - started
        if step % 10 == 0:
            files = max(files, sum(path.is_file() for path in db.path.rglob("*")))
    return seconds, files


@pytest.mark.day
@pytest.mark.table("day")
def bench_a_day_of_logging(workspace, report):
    medians, memory, files = [], [], []
    with workspace.scratch() as path, mts.open(path) as db:
        for hour in range(HOURS):
            seconds, most_files = log_an_hour(db, hour)
            medians.append(float(np.median(seconds)))
            memory.append(private_bytes(os.getpid()))
            files.append(most_files)
            name = (
                f"Hour {hour + 1} of 1 Hz appends to {RECORDINGS} recordings: median (slowest "
                f"{duration(seconds.max())}, {megabytes(memory[-1])} private, {most_files} files)"
            )
            report.cost(name, medians[-1], duration)
        assert [item.steps for item in db.listing()] == [HOURS * SECONDS_AN_HOUR] * RECORDINGS
    # Merges keep the number of files logarithmic in the data, so it has more room.
    growth = ("latency", medians, 1.5), ("memory", memory, 1.5), ("files", files, 2)
    for name, by_hour, most in growth:
        if by_hour[0]:  # memory is known only on Linux
            title = f"A day of appends: {name} in the worst hour, against the first"
            report.cost(title, max(by_hour) / by_hour[0], times, at_most=most)
