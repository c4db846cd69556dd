"""Segments: immutable files of rows and their index. Nothing here opens the catalog.

Start with segment.py, which reads one; filters.py selects its rows and cache.py keeps arrays
derived from it. rows.py checks what a caller adds, and build.py writes it. Worker processes use
refs.py to open segments, and drafts.py to build them from many small pieces.
unsealed.py holds the rows of small writes, extended.py the items that were appended to, and
copying.py reads rows for a merge or a backup.
"""
