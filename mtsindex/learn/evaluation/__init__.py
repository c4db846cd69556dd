"""Scores measures against labels, by letting each stored item query the others.

- labelled.py: the items, with their labels and groups as integer codes.
- holdout.py: searches and distances that leave out the query's own group.
- refitting.py: fits a fitted measure again, without the queries.
- precision.py: `precision_recall`, from the ranks that ranks.py finds.
- comparison.py: `compare`, which scores many measures.
- calibration.py: `calibrate`, which finds a distance threshold.
"""
