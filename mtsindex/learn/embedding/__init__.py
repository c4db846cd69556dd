"""Fits an `Embedding`. Start with learner.py, which runs the others in turn: sample.py chooses the
items, drawing.py the ferns that give their features, and directions.py the projection of those.
"""
