"""Index structures on plain arrays, which know nothing of series. In reading order:

- vptree.py: a vantage-point tree. Eros and the sketch index both use it.
- sketch.py builds an index of sketches (vectors cut to their leading principal components).
- sketch_search.py walks that index, for LogEuclidean, WSSVD and Embedding.
"""
