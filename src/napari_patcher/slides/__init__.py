"""Reading slides and plain images, and finding their pieces of tissue."""
