"""The subcommands of `mtsindex`, which cli/__init__.py lists."""
