"""`find` and `monitor`: a pattern against every window of longer series.

measures/windows.py defines a match. Then read matching.py (the matches in a range of windows),
find.py (stored items), monitor.py (a stream) and matches.py (the result).
"""
