"""The rivals, each in its fastest correct setting. Nothing here imports mtsindex.

Whatever a peer can prepare from the items (eigenvectors, float64 copies, an index) is prepared
before the clock starts. Whatever depends on the query is timed.
"""
