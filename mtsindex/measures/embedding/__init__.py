"""`Embedding`, the measure that learn/embedding/ fits. In reading order:

- ferns.py turns a series into thousands of features, and projection.py those into a short vector.
- model.py holds both, in the form in which they are saved.
- measure.py is the measure: the Euclidean distance of those vectors.
"""
