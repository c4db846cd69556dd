"""Dynamic time warping, and Euclidean distance, which is DTW with no warping."""
