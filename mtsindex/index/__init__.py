"""Search structures on plain arrays: how they are built, stored and checked."""
