"""Reads files and frames as series, and writes exports. Start with reading.py or writing.py.

Reading: sources.py lists the files, formats/detection.py picks a reader for each, the reader
yields `Record`s (records.py), and stream.py gives those their ids, labels and channel order.
tables/ reads CSV, frames and Parquet tables. formats/ has the other readers, and the writers.
"""
