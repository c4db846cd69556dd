"""Numba code on plain arrays. Nothing here checks bounds: callers validate first."""
