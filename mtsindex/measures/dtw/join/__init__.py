"""Every item's k nearest under DTW, for `pairs(k=)`. Read nearest.py, and then kernels.py."""
