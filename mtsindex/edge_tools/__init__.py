"""What the command line, the page and the plots share. It too uses the public API alone."""
