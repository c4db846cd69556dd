"""Ids, labels and metadata. A *field* is the label or one metadata key.

Start with values.py, which writes a field and its value as one string, an *entry*. entries.py
turns a caller's input into entries, and table.py stores them in a segment. ids.py handles ids,
and updates.py later changes to a segment's fields.
"""
