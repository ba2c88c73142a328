"""The middle of the window: napari's canvas and layers, and what is drawn over them."""
