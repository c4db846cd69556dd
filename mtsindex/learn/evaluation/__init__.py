"""Scoring measures against labels: `precision_recall`, `compare` and `calibrate`."""
