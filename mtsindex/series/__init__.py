"""Series in memory, below any measure.

In order: inputs/ checks them, packed.py holds many in flat arrays, prepare.py scales and resamples
them, eigenpairs.py decomposes them (with eigensolver.py), and axes.py compares the eigenvectors.
"""
