"""Commands that repeat the experiments of the papers, through the public API."""
