"""Reads tables as series. Start with table_reader.py.

delimited.py (text, whose table dialect.py and header.py find) and frames.py (Arrow) cut a table
into chunks of rows (chunks.py). roles.py decides from the first chunk what each column is, by its
name (hints.py) and its values (clocks.py). grouping.py gathers the rows of each id, and order.py
checks that they are one series.
"""
