"""Three measures on covariances, all built on ../eigen_base.py. In reading order:

- wssvd.py: WSSVD, the shortest example of a search through ../sketch_scan.py.
- spca.py: SPCA, which has no index and abandons each item early.
- log_euclidean.py: LogEuclidean, whose kernels are in log_kernels.py.
"""
