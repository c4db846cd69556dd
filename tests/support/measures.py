"""Measures defined outside the package, with their slow, obvious twins."""

from dataclasses import dataclass, replace

import numpy as np

import mtsindex as mts
from mtsindex.measures.base import BoundMeasure


def one_sided(a, b):
    """The mean distance from each step of `a` to the nearest of `b`. It is not symmetric."""
    return np.linalg.norm(a[:, None] - b, axis=2).min(axis=1).mean()


def scan_of(function):
    return lambda items: lambda query: np.array([function(query, item) for item in items])


@dataclass(frozen=True, repr=False)
class PeakScaled(mts.Measure):
    """The distance between channel means, in units of each channel's peak over all the items."""

    peaks: tuple | None = None

    has_json = False  # so that other tests do not find it among the measures

    def statistics(self, rows, layout, threads):
        if self.peaks:
            return None
        peaks = [np.abs(rows.data.series.series(row)).max(axis=0) for row in rows.rows()]
        return np.max([np.zeros(layout.channels), *peaks], axis=0)

    def bind(self, summary):
        peaks = self.peaks or tuple(np.max(summary.statistics, axis=0).tolist())
        return BoundPeakScaled(replace(self, peaks=peaks), summary)


class BoundPeakScaled(BoundMeasure):
    def features(self, series, rows):
        means = [series.series(row).mean(axis=0) / self.measure.peaks for row in rows]
        return np.array(means).reshape(len(rows), self.channels)

    def distances(self, left, i, right, j):
        return np.linalg.norm(left[i] - right[j], axis=1)

    def pair_seconds(self, left_steps, right_steps):
        return 1e-7


def peak_scaled_scan(items):
    peaks = np.abs(np.concatenate(items)).max(axis=0)
    means = np.array([item.mean(axis=0) / peaks for item in items])
    return lambda query: np.linalg.norm(query.mean(axis=0) / peaks - means, axis=1)
