"""Plots of results, with matplotlib (the `plot` extra).

results.py draws found series, recurring.py motifs, scores.py evaluations, shares.py an explanation,
warping.py a DTW alignment, and anomalies.py flagged intervals. Each function draws on the axes it
is given, or on a new figure's, and returns them.
"""

from mtsindex.plot.anomalies import detection
from mtsindex.plot.recurring import motifs
from mtsindex.plot.results import hits, matches
from mtsindex.plot.scores import calibration, precision_recall, pruning
from mtsindex.plot.shares import explanation
from mtsindex.plot.warping import alignment

__all__ = [
    "alignment",
    "calibration",
    "detection",
    "explanation",
    "hits",
    "matches",
    "motifs",
    "precision_recall",
    "pruning",
]
