"""A reader, and for some a writer, for each file format that is not a plain table."""
