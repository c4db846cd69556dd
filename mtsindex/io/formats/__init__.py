"""One module for each file format, with `read` and maybe `write`. Start with detection.py."""
