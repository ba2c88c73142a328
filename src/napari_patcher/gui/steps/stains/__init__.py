"""Matching the case's other stains."""
