"""What "similar" means. Each measure is one module: features, bounds and exact distance."""
