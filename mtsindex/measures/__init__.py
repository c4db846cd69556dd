"""What "similar" means. Each measure is one module: its features, its bounds, its exact distance."""
