"""Support code that knows nothing of time series.

Before reading any kernel, read compiler.py (its decorators; kernel_cache.py keeps the compiled
code), simd.py (the vector type) and instructions.py. The other files are small and independent.
"""
