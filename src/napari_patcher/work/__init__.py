"""What the user made of a slide, and how it is saved."""
