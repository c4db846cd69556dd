"""The errors of the public API, and `option`. The store raises them too, so it defines them."""

from mtsstore.errors import *  # noqa: F403
