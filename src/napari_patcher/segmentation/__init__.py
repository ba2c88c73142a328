"""From pixels and strokes to a mask: the trained network, corrections, and training."""
