"""Eros, which compares the principal axes of two series. In reading order:

- measure.py: the measure. functions.py has the paper's formulas for one pair.
- weights.py and distance.py: the weights of a corpus, and the exact distance.
- index.py: what a segment stores. bounds.py: the lower bounds that it gives.
- search.py: the search, on search_inputs.py. leaves.py picks leaves; leaf_batch.py reads them.
- windows.py: the window filter for `find` and `monitor`.
"""
