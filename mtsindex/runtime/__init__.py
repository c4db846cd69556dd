"""Compiling and caching kernels, the vector type, threads, and other shared plumbing."""
