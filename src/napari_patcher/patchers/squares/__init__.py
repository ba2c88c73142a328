"""The geometry of tilted squares: their shapes, and the mask as sampled through them."""
