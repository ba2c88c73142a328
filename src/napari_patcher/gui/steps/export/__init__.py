"""Writing the approved patches."""
