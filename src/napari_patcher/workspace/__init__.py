"""One slide's inputs and saved work, and the rules on which scale, mask and patches apply."""
