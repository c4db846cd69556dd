"""Segments: building them, reading them, filtering their rows, and their caches."""
