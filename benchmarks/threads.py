"""The settings that hold every peer to one thread. They must be made before NumPy is imported."""

ONE_THREAD = dict.fromkeys(
    [
        "MKL_NUM_THREADS",
        "NUMBA_NUM_THREADS",
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "RAYON_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
    ],
    "1",
)
