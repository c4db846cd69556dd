"""Reading tables: delimited text, frames, and the tables inside Parquet files."""
