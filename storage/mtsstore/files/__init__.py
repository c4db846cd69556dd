"""Files and locks.

Start with system.py, the store's file system layer; memory.py is the same in memory.
arrayfile.py is the format of segment and cache files. leases.py, built on locks.py, decides which
files may be removed.
"""
