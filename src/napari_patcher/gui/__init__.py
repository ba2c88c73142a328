"""The napari app. No other package imports napari, magicgui or Qt."""
