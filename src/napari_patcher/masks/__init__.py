"""The mask of glass, epithelium and stroma: making, correcting, reading and writing it."""
