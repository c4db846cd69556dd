"""The nearest whole items under DTW or Euclidean distance, in one segment. In reading order:

- transform.py: the directions in which items and queries are compared, and the margin for error.
- cache.py: the items as 16-bit codes, and their summaries.
- piecewise.py: lower bounds from the summaries. codes.py: LB_Keogh and DTW on the codes.
- integers.py: the quicker arithmetic that codes.py uses for DTW where it can.
- scan.py: the kernel that applies them in turn.
"""
