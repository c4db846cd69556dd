"""What a recording holds, with no query.

segmentation.py finds where it changes, profile/ what recurs and what is odd, and detector/ what is
unlike normal data.
"""
