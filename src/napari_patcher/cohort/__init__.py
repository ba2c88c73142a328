"""Work over many slides."""
