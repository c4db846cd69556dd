"""Files and frames in, files out.

`sources` finds the files, a reader for each format turns one into `Record`s, and `stream` gives
those their ids, labels and channel order. `read` collects that stream and `load` stores it.

Text (`delimited`) and Arrow (`frames`, `parquet`) both come to `tables` as `blocks`, whose columns
get their `roles`. `write` copies items into `staging`, and a format's writer reads them from there.
"""
