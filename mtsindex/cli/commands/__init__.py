"""The subcommands, which cli/__init__.py lists. A command's docstring is its help text."""
