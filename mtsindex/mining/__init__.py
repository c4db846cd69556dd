"""What a recording holds, with no query.

segmentation.py finds where it changes, and profile/ what recurs and what is odd.
"""
