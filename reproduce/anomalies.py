"""How well `mts.Detector` finds faults with nothing set, and how often it flags normal steps.

The defaults were settled on the SKAB files whose names have odd numbers, on the NAB logs and HAPT
recordings at odd positions (counted from 0), and on generated data with other seeds than these.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, roc_auc_score

import mtsindex as mts
from mtsindex import plot
from reproduce import command, datasets

SKAB_NORMAL_ROWS = 400
NAB_NORMAL_SHARE = 0.15
FOREST_LENGTH = 100
WALK_STEPS, WALKS, STRIDES = 250, 5, range(40, 75)
SEEDS = range(100, 120)
PICTURED = "valve1/13"


class Log(NamedTuple):
    name: str
    values: np.ndarray
    times: np.ndarray
    is_fault: np.ndarray


def logs(folder: Path, name: str) -> list[Log]:
    with np.load(datasets.path_of(folder, name)) as arrays:
        columns = (
            np.split(arrays[x], arrays["offsets"][1:-1]) for x in ("values", "times", "anomaly")
        )
        return list(map(Log, arrays["names"].tolist(), *columns))


def detect(normal: list[np.ndarray], new: np.ndarray, **options) -> mts.Detection:
    with mts.open(None) as db:
        db.add(normal)
        return mts.Detector(db, **options).score(new)


def halves(is_training: list[bool]) -> dict[str, np.ndarray]:
    trained = np.array(is_training)
    return {"used to settle the defaults": trained, "the rest": ~trained, "all": trained | True}


def f1_and_false_alarms(flags: list[np.ndarray], faults: list[np.ndarray]) -> tuple[float, float]:
    flagged, is_fault = np.concatenate(flags), np.concatenate(faults)
    f1 = 2 * np.sum(flagged & is_fault) / (flagged.sum() + is_fault.sum())
    return float(f1), float(flagged[~is_fault].mean())


def skab_rows(folder: Path) -> Iterator[list]:
    """By its authors' protocol: every row after the first 400 is flagged or not, and pooled."""
    files, split = logs(folder, "SKAB_long"), SKAB_NORMAL_ROWS
    found = [detect([log.values[:split]], log.values[split:]) for log in files]
    faults = [log.is_fault[split:] for log in files]
    areas = np.array([roc_auc_score(x, y.scores) for x, y in zip(faults, found, strict=True)])
    for name, chosen in halves([int(log.name.split("/")[1]) % 2 == 1 for log in files]).items():
        at = np.flatnonzero(chosen)
        rates = f1_and_false_alarms([found[i].flags for i in at], [faults[i] for i in at])
        yield [f"`Detector`: {name}", len(at), *rates, areas[at].mean()]
    yield [
        "Flag everything",
        len(files),
        *f1_and_false_alarms([x | True for x in faults], faults),
        0.5,
    ]


def forest_scores(normal: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Each step gets the mean score of the windows that hold it, as in the detector."""
    windows = [sliding_window_view(each[:, 0], FOREST_LENGTH) for each in (normal, new)]
    scores = -IsolationForest(random_state=0).fit(windows[0]).score_samples(windows[1])
    ones = np.ones(FOREST_LENGTH)
    return np.convolve(scores, ones) / np.convolve(np.ones(len(scores)), ones)


def nab_rows(folder: Path) -> Iterator[list]:
    precisions, flags, faults = [], [], []
    for name, values, _, is_fault in logs(folder, "NAB_long"):
        split = int(NAB_NORMAL_SHARE * len(values))
        found = detect([values[:split]], values[split:])
        both = found.scores, forest_scores(values[:split], values[split:])
        flags.append(found.flags)
        faults.append(is_fault[split:])
        precisions.append([average_precision_score(faults[-1], each) for each in both])
        yield [name.split("/")[1], *precisions[-1], *f1_and_false_alarms(flags[-1:], faults[-1:])]
    for name, chosen in halves([at % 2 == 1 for at in range(len(flags))]).items():
        at = np.flatnonzero(chosen)
        rates = f1_and_false_alarms([flags[i] for i in at], [faults[i] for i in at])
        yield [f"**{name}**", *np.mean(precisions, axis=0, where=chosen[:, None]), *rates]


def steadiest_walks(recording: np.ndarray) -> list[tuple[np.ndarray, int]]:
    """The stretches that best repeat after a stride, each with that stride. No two overlap."""
    ranked = []
    for start in range(0, len(recording) - WALK_STEPS, 50):
        walk = recording[start : start + WALK_STEPS]
        if walk[:, 0].reshape(5, -1).std(axis=1).min() > 0.1:  # in g: the person never stops
            z = (walk - walk.mean(axis=0)) / walk.std(axis=0)
            ranked.append((*max(((z[lag:] * z[:-lag]).mean(), lag) for lag in STRIDES), start))
    taken: dict[int, int] = {}
    for _, stride, start in sorted(ranked, reverse=True):
        if all(abs(start - other) >= WALK_STEPS for other in taken):
            taken[start] = stride
    return [(recording[at : at + WALK_STEPS], stride) for at, stride in taken.items()][:WALKS]


def odd_stride(walks: list[tuple[np.ndarray, int]]) -> tuple[bool, bool, float]:
    """Whether a stride played backwards has the top score and is flagged; and false alarms.

    That keeps its level, its spread and the relations between channels. The other walks are normal.
    """
    walk, stride = walks.pop(WALKS // 2)
    normal, odd, changed = [each for each, _ in walks], slice(100, 100 + stride), walk.copy()
    changed[odd] = walk[odd][::-1]
    found = detect(normal, changed)
    is_top = odd.start <= found.scores.argmax() < odd.stop
    return is_top, found.flags[odd].any(), detect(normal, walk).flags.mean()


def stride_rows(folder: Path) -> Iterator[list]:
    every = map(steadiest_walks, datasets.load(folder, "HAPT_long").series)
    usable = {at: walks for at, walks in enumerate(every) if len(walks) == WALKS}
    found = np.array([odd_stride(walks) for walks in usable.values()])
    for name, chosen in halves([at % 2 == 1 for at in usable]).items():
        yield [name, chosen.sum(), *found[chosen].mean(axis=0)]


def noise(rng: np.random.Generator, steps: int, channels: int, memory: float) -> np.ndarray:
    """Of deviation 1, where each step has a correlation of `memory` with the one before."""
    shocks = rng.normal(size=(steps + 1000, channels))
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks, axis=0)[1000:]


def broken_relation(seed: int, memory: float) -> tuple[float, float, float, bool]:
    """Channel 1 follows channel 0, but for 100 steps follows a signal of the same kind instead."""
    rng, fault = np.random.default_rng(seed), slice(400, 500)
    signals = noise(rng, 3000, 4, memory)
    values = signals[:, [0, 0, 1, 2]]
    values[2000:][fault, 1] = signals[2000:][fault, 3]
    values = (values + 0.2 * rng.normal(size=values.shape)) * [1, 1000, 0.01, 5]
    found = detect([values[:2000]], values[2000:])
    blamed = [x.channels for x in found.intervals if x.start < fault.stop and x.stop > fault.start]
    is_right = bool(blamed) and all(set(each) <= {0, 1} for each in blamed)
    others, far = (np.delete(found.flags, at).mean() for at in (fault, slice(300, 600)))
    return found.flags[fault].mean(), others, far, is_right


NORMAL_KINDS = {
    "White noise": lambda rng, steps: noise(rng, steps, 3, 0),
    "White noise, one channel": lambda rng, steps: noise(rng, steps, 1, 0),
    "Waves and noise": lambda rng, steps: (
        np.sin(np.arange(steps)[:, None] / [7, 7, 3.5]) + 0.2 * noise(rng, steps, 3, 0)
    ),
    "Heavy tails (Student's t, 3)": lambda rng, steps: rng.standard_t(3, (steps, 3)),
    "Noise that remembers 10 steps": lambda rng, steps: noise(rng, steps, 3, 0.9),
    "Noise that remembers 100 steps": lambda rng, steps: noise(rng, steps, 3, 0.99),
}


def false_alarms(kind: str, steps: int, false_alarm: float) -> float:
    draws = (NORMAL_KINDS[kind](np.random.default_rng(seed), steps + 5000) for seed in SEEDS)
    found = (detect([each[:steps]], each[steps:], false_alarm=false_alarm) for each in draws)
    return float(np.mean([each.flags.mean() for each in found]))


def draw(folder: Path, path: Path) -> None:
    log = next(each for each in logs(folder, "SKAB_long") if each.name == PICTURED)
    names, split = datasets.column(folder, "SKAB_long", "channels").tolist(), SKAB_NORMAL_ROWS
    with mts.open(None) as db:
        db.add([log.values[:split]], times=[log.times[:split]], channel_names=names)
        found = mts.Detector(db).score(log.values[split:], times=log.times[split:])
    figure = command.figure(11, 5)
    axes = plot.detection(found, axes=figure.subplots(2, sharex=True, height_ratios=[3, 1]))
    marked = log.times[log.is_fault][[0, -1]]
    axes[1].plot(
        marked, [0, 0], color="black", linewidth=5, label="fault, as its authors marked it"
    )
    axes[1].legend(loc="upper left", fontsize="small")
    figure.savefig(path)


def tables(folder: Path, out: Path, present: list[str]) -> Iterator[str]:
    if "SKAB_long" in present:
        draw(folder, out / "anomalies.png")
        heading = ["Detector", "Files", "F1", "False alarms", "Mean AUC"]
        yield command.table("SKAB", heading, skab_rows(folder))
    if "NAB_long" in present:
        heading = ["Log", "Average precision", "That of an isolation forest", "F1", "False alarms"]
        yield command.table("NAB", heading, nab_rows(folder))
    if "HAPT_long" in present:
        heading = ["Recordings", "Count", "It has the top score", "It is flagged", "False alarms"]
        yield command.table("One stride backwards in a HAPT walk", heading, stride_rows(folder))
    heading = [
        "Correlation of neighbouring steps",
        "Fault flagged",
        "Other steps",
        "Those over 100 steps from it",
        "Rightly blamed",
    ]
    rows = (
        [x, *np.mean([broken_relation(seed, x) for seed in SEEDS], 0)] for x in (0.0, 0.9, 0.99)
    )
    yield command.table(f"A broken relation, over {len(SEEDS)} draws", heading, rows)
    cases = [(400, 0.01), (2000, 0.01), (10_000, 0.01), (10_000, 0.1)]
    heading = ["Data", *(f"{steps:,} normal steps, `false_alarm={x}`" for steps, x in cases)]
    rows = ([kind, *(f"{false_alarms(kind, *x):.2%}" for x in cases)] for kind in NORMAL_KINDS)
    yield command.table(f"New normal steps flagged, over {len(SEEDS)} draws", heading, rows)


if __name__ == "__main__":
    folder, out, present = command.arguments(__doc__, ["SKAB_long", "NAB_long", "HAPT_long"])
    command.report(out / "anomalies.md", tables(folder, out, present))
