"""Searches that learn from ratings."""
