"""Runs the searches that database/ asks for.

In order: queries.py checks the arguments, plan.py holds the measure and the segments, driver.py
scans them, merge.py orders the candidates, and hits.py is the result. deferred.py scans a small
segment without its cache. pairs.py is `db.pairs`, and subsequences/ is `db.find` and `db.monitor`.
"""
