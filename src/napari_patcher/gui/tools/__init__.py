"""What the mouse does on the slide."""
