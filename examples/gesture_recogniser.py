"""A gesture recogniser for an application: enrol, calibrate, restart, and answer "none of these".

    python examples/gesture_recogniser.py

The gestures are simulated three-axis traces, each made at its own speed and with its own offset.
"""

import json
import tempfile
from pathlib import Path

import numpy as np

import mtsindex as mts

ENROLLED = ["circle", "flick", "shake", "swipe", "tap", "twist", "wave", "zigzag"]
rng = np.random.default_rng(0)
shapes = {name: rng.standard_normal((3, 3)) for name in ENROLLED}


def perform(shape):
    """One try at a gesture, which is a mix of three waves on each axis."""
    time = np.linspace(0, 1, rng.integers(40, 80)) ** rng.uniform(0.8, 1.25)
    waves = np.sin(np.pi * np.outer(time, [1, 2, 3]))
    trace = waves @ rng.normal(shape, 0.3)
    return rng.normal(trace, 0.1) + rng.standard_normal(3)


def enrol(folder, name):
    with mts.open(folder / "gestures.mts") as db:
        db.add([perform(shapes[name]) for _ in range(10)], labels=[name] * 10)


def calibrate(folder):
    """Run it again whenever a gesture is added."""
    with mts.open(folder / "gestures.mts") as db:
        # One length keeps slow tries from being far from everything; centring removes the offset.
        calibration = mts.calibrate(db, mts.DTW(length=48, normalize="center"))
    measure = mts.measure_to_json(calibration.measure)
    settings = {"measure": measure, "threshold": calibration.threshold}
    (folder / "settings.json").write_text(json.dumps(settings))
    return calibration


class Recogniser:
    def __init__(self, db, settings):
        self.db, self.threshold = db, settings["threshold"]
        self.measure = mts.measure_from_json(settings["measure"])
        db.warm(self.measure)  # so that the first gesture is answered as fast as the rest

    def __call__(self, trace):
        hits = self.db.search(trace, k=1, measure=self.measure, max_distance=self.threshold)
        return hits[0].label if hits else None


with tempfile.TemporaryDirectory() as temporary:
    folder = Path(temporary)
    for name in ENROLLED:
        enrol(folder, name)
    calibration = calibrate(folder)
    with mts.open(folder / "gestures.mts", readonly=True, threads=1) as db:
        recognise = Recogniser(db, json.loads((folder / "settings.json").read_text()))
        known = [(name, recognise(perform(shapes[name]))) for name in ENROLLED * 25]
        unknown = [recognise(perform(rng.standard_normal((3, 3)))) for _ in range(200)]

rejected = np.mean([answer is None for _, answer in known])
confused = np.mean([answer not in (name, None) for name, answer in known])
accepted = np.mean([answer is not None for answer in unknown])
print(f"Threshold {calibration.threshold:.2f}. Rates as predicted, and on new tries:")
print(f"  enrolled gestures rejected {calibration.false_reject:6.1%} {rejected:6.1%}")
print(f"  taken for another          {calibration.mislabelled:6.1%} {confused:6.1%}")
print(f"  other movements accepted   {calibration.false_accept:6.1%} {accepted:6.1%}")
print(f"The last is a bound from {calibration.classes} gestures. Give unknown= for a closer one.")
