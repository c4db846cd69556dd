"""Dynamic time warping, and Euclidean distance, which is DTW with no warping. In reading order:

- measure.py and functions.py: the public measures and functions.
- band.py: the `band` option. cells.py: its form for kernels, and envelopes.
- path.py: the plain scalar recurrence, which gives a warping path.
- recurrence.py and batch.py: the same in vector lanes. distance.py: exact distances from it.
- cache.py, bounds.py and search.py: what a search reads, its lower bounds, and its loop.
- direct.py: Euclidean search of a small segment, with no cache.
- all_pairs.py serves evaluation, join/ `pairs(k=)`, and windows/ `find` and `monitor`.
"""
