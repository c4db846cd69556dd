"""Learning where DTW may warp, from labels or ratings."""
