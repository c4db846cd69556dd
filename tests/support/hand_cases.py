"""Small inputs whose answers were worked out from the definitions."""

from math import sqrt

import numpy as np

# The axes of P are those of Q turned by 45 degrees; both have variances in the ratio 4 to 1.
P = np.array([(2, 2), (-2, -2), (1, -1), (-1, 1)], float)
Q = np.array([(2, 0), (-2, 0), (0, 1), (0, -1)], float)

_SPIKE_AT_2, _SPIKE_AT_4 = 3 * np.eye(10)[[2, 4]]

# a, b, band, distance
DTW_BY_HAND = [
    ([0, 0, 0], [1, 1, 1], 1, sqrt(3)),
    ([-1, -1, -1], [-3, -3, -3], 1, sqrt(12)),
    (_SPIKE_AT_2, _SPIKE_AT_4, 1, sqrt(18)),
    (_SPIKE_AT_2, _SPIKE_AT_4, 2, 0),
    ([0, 1, 2], [0, 0, 1, 1, 2, 2, 2], 0, 0),
    (np.int16([30000, 30000]), np.int16([-30000, -30000]), 0, 60000 * sqrt(2)),
]
