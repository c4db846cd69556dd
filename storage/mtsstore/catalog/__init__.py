"""The SQLite catalog, which says which segments and rows make up the database.

Start with contents.py: the catalog as one immutable value. catalog.py reads and commits that value
through connection.py, and opened.py maps its segments. An add or delete computes the next value in
changes.py, and an append or update in edits.py; a read uses snapshot.py.
"""
