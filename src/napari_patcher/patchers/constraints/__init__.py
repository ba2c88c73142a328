"""Where patches may go: the parts of the band that need one, and the overlap limit."""
