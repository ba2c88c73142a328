"""The `Slide` interface, its readers, and the pieces of tissue on a slide."""
