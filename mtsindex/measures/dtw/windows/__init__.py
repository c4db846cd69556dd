"""Lower bounds on DTW and Euclidean distance for the windows of a long series. In reading order:

- filter.py: the window filter, which decides which bounds to run.
- rolling.py and pattern.py: the windows' statistics, and the pattern as the bounds take it.
- pieces.py, groups.py (DTW only), fft.py (Euclidean only), single.py: the bounds, cheapest first.
- diagonals.py (Euclidean, on runs.py) and warped.py (DTW): the joins, of many windows with many.
"""
