"""Dynamic time warping, and Euclidean distance, which is DTW with no warping. In reading order:

- measure.py and functions.py: the public measures and functions.
- band.py: the `band` option. cells.py: its form for kernels, and envelopes.
- path.py: the plain scalar recurrence, which gives a warping path.
- recurrence.py and batch.py: the same in vector lanes. distance.py: exact distances from it.
- bounds.py: LB_Keogh, and the error of float32.
- direct.py: Euclidean search of a small segment, with no cache.
- search/ serves other searches, all_pairs.py evaluation, join/ `pairs(k=)`, and windows/ `find`
  and `monitor`.
"""
