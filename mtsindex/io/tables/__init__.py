"""Reads tables as series. Start with table_reader.py.

delimited.py (text) and frames.py (Arrow) cut a table into chunks of rows (chunks.py). roles.py
decides from the first chunk what each column is, and grouping.py gathers the rows of each id.
"""
