"""The distance measures: eros/, dtw/, covariance/ and embedding/, and the files that they share.

Start with base.py (the interfaces) and custom.py (the smallest measure). segment_data.py is what a
measure reads, and topk.py what a scan keeps. eigen_base.py and sketch_scan.py serve the measures on
eigenpairs, windows.py and overlaps.py the window search. registry.py lists the measures, options.py
checks their options, and functions.py has `distance` and `pairwise`. copies.py finds the items that
a measure cannot tell apart. scaling.py has the divisors of `scale="auto"`, and contributions.py
what `explain` does for a measure that is not a sum.
"""
