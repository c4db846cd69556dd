"""What is learned from data: bands, averages, feedback, and how well a measure does."""
