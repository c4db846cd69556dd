"""Eros, which compares the principal axes of two series."""
