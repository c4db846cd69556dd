"""Files and locks.

Start with system.py, the store's file system layer; memory.py is the same in memory.
directory.py and checksums.py are the format of segment and cache files, which arraywriter.py writes
and arrayfile.py reads. leases.py, built on locks.py, decides which files may be removed.
"""
