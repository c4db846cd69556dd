"""Merging, copying and verifying: the work that changes no answer."""
