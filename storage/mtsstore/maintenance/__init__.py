"""Work that changes no answer.

Start with maintainer.py, which removes unused files and runs the merges of merging.py when
schedule.py says so. backup.py, verification.py and migration.py each do what their name says.
"""
