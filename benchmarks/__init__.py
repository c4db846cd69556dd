"""Benchmarks of mtsindex against its peers. Run them with `make bench`."""
