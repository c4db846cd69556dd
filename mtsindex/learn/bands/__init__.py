"""Learns where DTW may warp, from labels or ratings.

- training.py: the labelled series. nearest.py: the kernel that finds their nearest neighbours.
- radius.py: `learn_radius`, an exact search for one radius.
- climbing.py: hill climbing over bands of any shape, which the next two use.
- retrieval.py: `learn_band`, one band for search.
- per_class.py: `learn_bands`, a band for each class. class_bands.py classifies with them.
"""
