"""Placing patches, comparing the patchers, and the size study."""
