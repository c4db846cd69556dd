"""Eros, which compares the principal axes of two series. In reading order:

- measure.py: the measure. functions.py has the paper's formulas for one pair.
- weights.py and distance.py: the weights of a corpus, and the exact distance.
- index.py: what a segment stores. bounds.py: the lower bounds that it gives.
- scanner.py: runs the search kernels, on the arrays of arrays.py.
- search.py: the search for one query. leaf_batch.py lists the blocks of some leaves, candidates.py
  compares the items that are left, and paper.py picks the leaves under "tree" and "scan".
- dense.py: the scan for a batch of queries that the index cannot help.
- windows.py: the window filter for `find` and `monitor`.
"""
