"""Series in memory: checking them, packing them, preparing them, and their eigenpairs."""
