"""`find` and `monitor`: a pattern against every window of longer series.

measures/windows.py defines a match. Then read matching.py (bounds and distances of windows),
selection.py (which of them are matches), find.py (stored items), runner.py (refusing a search of
hours), monitor.py (a stream), patterns.py (its patterns) and matches.py (the result).
"""
