"""Cutting patches from slides, and laying them out for training."""
