"""What a recording holds, with no query: so far, where it changes."""
