"""Covering the epithelium with squares. Start at `place`."""
