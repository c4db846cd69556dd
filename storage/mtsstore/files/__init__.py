"""Files and locks.

Start with system.py, through which every file system call passes; memory.py is the same in memory.
arrayfile.py is the format of segment and cache files. leases.py, built on locks.py, decides which
files may be removed.
"""
