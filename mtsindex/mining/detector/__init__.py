"""`mts.Detector`, which flags what is unlike the normal data. Start with detector.py.

To fit one, normal.py reads the data, length.py picks a window length, and threshold.py scores parts
of the data that were held out. nearest.py finds a window's nearest normal window, by default on
the features of features.py. scoring.py turns those distances into the values of results.py, and
gaps.py says which windows it leaves out.
"""
