"""Ids, labels and metadata: checking them, and storing them as arrays."""
