"""`find` and `monitor`: a pattern against every window of longer series."""
