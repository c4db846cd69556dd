"""Lower bounds on DTW and Euclidean distance for the windows of a long series. In reading order:

- filter.py: the window filter, which decides which bounds to run.
- rolling.py and pattern.py: the windows' statistics, and the pattern as the bounds take it.
- pieces.py, groups.py (DTW only), fft.py (Euclidean only), single.py: the bounds, cheapest first.
- correlation.py: the first bound of standardised Euclidean distance, in place of pieces.py.
- blocks.py, on convolution.py: that distance for every window of a long excerpt, in place of all.
- shared.py: the bounds of DTW for many patterns at once, in a monitor.
- diagonals.py (Euclidean, on runs.py) and warped.py (DTW): the joins, of many windows with many.
"""
