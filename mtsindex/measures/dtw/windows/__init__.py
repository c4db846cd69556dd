"""Lower bounds on DTW and Euclidean distance for the windows of a long series."""
