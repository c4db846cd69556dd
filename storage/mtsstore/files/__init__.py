"""The file system, locks, and the file format that holds named arrays."""
