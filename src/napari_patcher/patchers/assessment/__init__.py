"""How well a whole layout covers the epithelium, and why it misses what it does."""
