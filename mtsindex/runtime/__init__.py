"""Support code that knows nothing of time series.

Before reading any kernel, read compiler.py (its decorators), simd.py (the vector type) and
instructions.py. dispatcher.py shows how a kernel gets its machine code: from kernel_cache.py, or
else from codegen.py, for one of levels.py. signatures.py and workers.py compile kernels ahead. The
other files are small and independent.
"""
