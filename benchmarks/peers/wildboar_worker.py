"""Runs in wildboar's own environment: a line of JSON in for each pattern, and one out."""

import json
import sys

import numpy as np
from wildboar.distance import pairwise_subsequence_distance

if __name__ == "__main__":
    recording = np.load(sys.argv[1])
    for line in sys.stdin:
        pattern, radius = json.loads(line)
        distance, start = pairwise_subsequence_distance(
            np.array(pattern),
            recording,
            metric="scaled_dtw",
            metric_params={"r": (radius + 0.5) / len(pattern)},  # it rounds down
            return_index=True,
        )
        print(json.dumps([int(start), float(distance)]), flush=True)
