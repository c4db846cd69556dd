"""Work that changes no answer.

Start with maintainer.py, which runs the merges that merging.py plans and removes unused files.
integrity.py verifies a database and backs it up.
"""
