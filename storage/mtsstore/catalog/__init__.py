"""The SQLite catalog, which says which segments and rows make up the database.

Start with contents.py: the catalog as one immutable value, whose small writes are in unsealed.py.
catalog.py reads and commits that value through connection.py, and opened.py maps its segments.
A write computes the next value in changes.py; a read uses snapshot.py.
"""
