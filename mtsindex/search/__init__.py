"""From a snapshot and a measure to hits: plan, search each segment, merge."""
