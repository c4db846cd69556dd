"""The recording view. routes.py draws from summary.py, and runs tasks.py through jobs.py."""
