"""Correcting the mask."""
