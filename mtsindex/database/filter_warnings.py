"""The store's warnings about filters, for the command line and the page, which cannot import it."""

from mtsstore.segments.filter_warnings import FilterWarning, UnknownFieldWarning

__all__ = ["FilterWarning", "UnknownFieldWarning"]
