"""Motifs and discords, from bounds on the matrix profile: each window's distance to its neighbour.

The measure's join (measures/joins.py) bounds many windows at once, and `find` then gives the exact
neighbours of the few that may be an answer. In reading order:

- functions.py: `motifs` and `discords`, which check the arguments.
- closest.py and farthest.py: the search for each.
- joining.py: cuts a join into tasks, and runs them on threads or on Dask workers.
- pace.py: refuses a search that would take hours.
"""
