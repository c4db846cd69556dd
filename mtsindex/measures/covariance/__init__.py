"""LogEuclidean, SPCA and WSSVD, which compare the covariances of two series."""
